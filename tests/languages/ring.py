"""mpi4py as it is commonly used: objects, arrays, and threads that each have a tag."""
from concurrent.futures import ThreadPoolExecutor

import numpy
from mpi4py import MPI

comm = MPI.COMM_WORLD.Dup()
left, right = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size


def exchange(tag):
    for turn in range(20):
        request = comm.isend({"from": comm.rank, "text": "x" * turn * tag}, right, tag)
        assert comm.recv(source=left, tag=tag) == {"from": left, "text": "x" * turn * tag}
        request.wait()


with ThreadPoolExecutor(3) as pool:
    list(pool.map(exchange, [1, 30, 900]))

array = numpy.arange(300000.0) + comm.rank
comm.Sendrecv_replace(array, right, source=left)
assert (array == numpy.arange(300000.0) + left).all()
assert comm.allreduce([comm.rank]) == list(range(comm.size))
try:
    comm.send(None, comm.size)
    raise AssertionError("a send to no rank succeeded")
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
if comm.rank == 0:
    print("ok")
