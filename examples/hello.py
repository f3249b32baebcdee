#!/usr/bin/env python3
"""Every rank greets rank 0, through ctypes alone: mpirun -np 4 python3 hello.py"""
import ctypes
from ctypes import byref, c_char_p, c_int32, c_uint64, c_void_p

ANY_SOURCE = -1
TAG = 1


class Status(ctypes.Structure):
    _fields_ = [("source", c_int32), ("tag", c_int32), ("error", c_int32),
                ("cancelled", c_int32), ("bytes", c_uint64)]


lugger = ctypes.CDLL("liblugger.so.0")
lugger.lugger_last_error.restype = c_char_p


def check(result: int) -> int:
    if result < 0:
        raise OSError(-result, lugger.lugger_last_error().decode())
    return result


def send(job: c_void_p, text: str, to: int) -> None:
    data = text.encode()
    check(lugger.lugger_send(job, data, c_uint64(len(data)), to, TAG))


def receive(job: c_void_p) -> str:
    """Takes a message of any length from any rank."""
    status = Status()
    check(lugger.lugger_probe(job, ANY_SOURCE, TAG, byref(status)))
    data = ctypes.create_string_buffer(status.bytes)
    check(lugger.lugger_recv(job, data, c_uint64(status.bytes), status.source, TAG, None))
    return data.raw.decode()


def main() -> None:
    job = c_void_p()
    check(lugger.lugger_init(byref(job)))
    rank, size = lugger.lugger_rank(job), lugger.lugger_size(job)
    send(job, f"hello from rank {rank}", to=0)
    if rank == 0:
        print("\n".join(sorted(receive(job) for _ in range(size))))
    check(lugger.lugger_finalize(job))


if __name__ == "__main__":
    main()
