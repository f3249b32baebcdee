"""The MPI layer's threads in one process, where ThreadSanitizer sees most of their order."""
from harness import LUGGER, built, mpirun


def test_threads_of_one_rank():
    result = mpirun(1, LUGGER, "run", "--require", built("tests/mpi/conformance-openmpi"),
                    "--carried", "threads")
    assert result.stdout.endswith("finished\n")
