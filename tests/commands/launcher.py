#!/usr/bin/python3
"""Stands in for a launcher and its job, so that the arithmetic of `lugger bench` has right answers.

launcher.py LOG FAULT COMMAND... notes the command in LOG and answers with made-up times: those in
time_ns(), times 1, 1.1 and 0.8 in three rounds. FAULT is "none" or "CONTENDER:WHAT".
"""
import json
import os
import signal
import sys
import time

COST = {"fabric": 1, "lugger": 2, "mpi-over-lugger": 3, "native-mpi": 6}
ROUNDS = [1, 1.1, 0.8]
OVERLAP = {"exchange", "blocking", "iallreduce", "ibroadcast", "ialltoall"}
HOST = '<script>alert("x")</script>&\x1b[2J'
SURVEY = {"ranks": 4, "hosts": 2, "partner": 3, "leader-host": HOST, "partner-host": "b",
          "wire-up": "PMIx", "provider": "tcp;ofi_rxm", "interface": "eth0", "libfabric": "1.17",
          "system": "Linux", "processor": "A chip, 2 CPUs", "spins": 1000}


def time_ns(contender, size):
    return COST[contender] * (1000 + size)


def contender_of(command):
    for word in ("survey", "fabric", "lugger"):
        if word in command:
            return word
    return "mpi-over-lugger" if "--require" in command else "native-mpi"


def answer(*words):
    print("[1,0]<stdout>:lugger-bench:", *words, end="\r\n", flush=True)


def items(command):
    for test, _, sizes in (word.partition(":") for word in command if word[0] != "/"):
        for size, _, work in (item.partition("/") for item in sizes.split(",") if item):
            yield test, int(size), int(work or 0)


def measure(contender, command, factor):
    answer("fact tcp", "no" if sys.argv[2] == "native-mpi:other-transport" else "yes")
    answer("fact library Some MPI\t  1.0")
    for test, size, work in items(command):
        alone = time_ns(contender, size) * factor
        if test == "compute":
            alone = work * (2 if sys.argv[2] == f"{contender}:disturbed" else 1)
        answer("figure", test, size, 0, alone)
        if test in OVERLAP and work:
            answer("figure", test, size, 1, work)
            answer("figure", test, size, 2, work + alone * (0.25 if "lugger" in contender else 1))


def chatter():
    """Ends early by SIGPIPE, once nobody reads."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for _ in range(30_000):
        os.write(1, b"more\n")
        time.sleep(0.001)


def main(log, fault, *command):
    contender = contender_of(command)
    with open(log, "a+") as file:
        file.seek(0)
        repeats = sum(json.loads(line)["command"] == list(command) for line in file)
        print(json.dumps({"contender": contender, "command": command}), file=file)
    print("A launcher's chatter", flush=True)
    if fault == f"{contender}:fails":
        sys.exit("the launcher's own complaint")
    if fault == f"{contender}:hangs":
        time.sleep(60)
    if contender == "survey":
        for key, value in SURVEY.items():
            answer("fact", key, value)
    else:
        measure(contender, command, ROUNDS[repeats % 3] * float(os.environ.get("SLOWER", 1)))
    if fault == f"{contender}:prints-zeros":
        os.write(1, b"\0\0\nlugger-bench: end\n")
        return
    answer("end")
    if fault == f"{contender}:leaves-chatter" and os.fork() == 0:
        chatter()
    if fault == f"{contender}:lingers":
        time.sleep(60)


if __name__ == "__main__":
    main(*sys.argv[1:])
