"""The MPI layer's threads in one process, where ThreadSanitizer sees most of their order."""
import os

from harness import LUGGER, SOURCE, built, mpirun


def test_threads_of_one_rank(tmp_path):
    both = tmp_path / "tsan.supp"
    both.write_text("".join((SOURCE / folder / "tsan.supp").read_text()
                            for folder in ("tests", "tests/mpi")))
    options = f"{os.environ.get('TSAN_OPTIONS', '')}:suppressions={both}"
    result = mpirun(1, LUGGER, "run", "--require", built("tests/mpi/conformance-openmpi"),
                    "--carried", "threads", env={"TSAN_OPTIONS": options})
    assert result.stdout.endswith("finished\n")
