"""A part of main.c's cases through mpi4py. `pickled` sends a Python object."""
import statistics
import sys
from collections.abc import Callable

import numpy
from mpi4py import MPI

BATCHES, BATCH_S = 5, 0.004
WORLD = MPI.COMM_WORLD
PARTNER = (WORLD.rank + WORLD.size // 2) % WORLD.size
LEADS = WORLD.rank < PARTNER


class Steps:
    def __init__(self, size: int) -> None:
        self.out = numpy.full(size // 8, WORLD.rank + 1.0)
        self.received = numpy.zeros(size // 8)

    def pingpong(self) -> None:
        if LEADS:
            WORLD.Send(self.out, PARTNER)
        WORLD.Recv(self.received, PARTNER)
        if not LEADS:
            WORLD.Send(self.out, PARTNER)

    def pickled(self) -> None:
        self.received = WORLD.sendrecv(self.out, PARTNER, source=PARTNER)

    def swap(self) -> None:
        MPI.Request.Waitall([WORLD.Irecv(self.received, PARTNER), WORLD.Isend(self.out, PARTNER)])

    def barrier(self) -> None:
        WORLD.Barrier()

    def allreduce(self) -> None:
        WORLD.Allreduce(self.out, self.received)


def batch(step: Callable[[], None], steps: int) -> float:
    WORLD.Barrier()
    start = MPI.Wtime()
    for _ in range(steps):
        step()
    return float(WORLD.allreduce((MPI.Wtime() - start) / steps, MPI.MAX))


def run_case(text: str) -> None:
    name, size = text.split(":")
    state = Steps(int(size))
    step, steps = getattr(state, name), 1
    step()
    digest = WORLD.allreduce(state.received.sum() * (WORLD.rank + 1))
    while batch(step, steps) * steps < BATCH_S:
        steps *= 2
    seconds = statistics.median(batch(step, steps) for _ in range(BATCHES))
    if WORLD.rank == 0:
        print(f"{text} {seconds:.4e} {digest:.0f}", flush=True)


for case in sys.argv[1:]:
    run_case(case)
