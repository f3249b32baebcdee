"""Every way into MPI reaches lugger, and gives the results that it gives natively."""
import shlex

import pytest

from harness import PEER_MPIS, PYTHON, SYSTEM_MPIS, abi, mpirun, need, run
from languages import PROGRAMS, compiled, ring, run_with_stats

ALL_MPIS = SYSTEM_MPIS + PEER_MPIS
SONAMES = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}
FORTRAN_FLAGS = ("-ffree-line-length-none", "-fallow-argument-mismatch", "-w")


def check(mpi, *command, sends, output="ok", ranks=3, env=None):
    """`sends` is the least number of messages that each rank sends."""
    if mpi in SYSTEM_MPIS:
        assert output in mpirun(ranks, *command, mpi=mpi, env=env).stdout
    result, stats = run_with_stats(ranks, *command, mpi=mpi, per_engine=ranks - 1, env=env)
    assert output in result.stdout
    assert stats["engines"] == 2
    assert stats["calls"]["p2p"]["carried"] >= ranks * sends
    assert stats["calls"]["p2p"]["native"] == 0
    return result, stats


@pytest.mark.parametrize("mpi, library", [
    ("ompi", "Open MPI v4"), ("ompi5", "Open MPI v5"), ("mpich", "MPICH Version: 4"),
    ("mpich5", "MPICH Version: 5"), ("mvapich", "MVAPICH"), ("impi", "Intel(R) MPI")])
def test_one_build_serves_every_mpi_of_its_abi(mpi, library):
    _, stats = check(mpi, ring(mpi), sends=10)
    assert stats["library"].startswith(library)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_cpp_with_static_objects_and_exceptions(mpi):
    check(mpi, compiled("mpicxx." + abi(mpi), "ring.cpp", "-std=c++23", "-DOMPI_SKIP_MPICXX"),
          sends=2)


# The modules change between releases, so a peer runs only the program that includes mpif.h.
@pytest.mark.parametrize("mpi, binding", [
    *((mpi, binding) for mpi in SYSTEM_MPIS for binding in ("MPIFH", "MPI_MODULE", "MPI_F08")),
    ("ompi5", "MPIFH"), ("mpich5", "MPIFH")])
def test_fortran(mpi, binding):
    program = compiled("mpif90." + abi(mpi), "ring.F90", "-D" + binding, *FORTRAN_FLAGS)
    check(mpi, program, sends=6)


@pytest.mark.parametrize("mpi", ["ompi", "ompi5"])
def test_mpi4py(mpi):
    check(mpi, PYTHON, "-m", "mpi4py", PROGRAMS / "ring.py", sends=61)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_program_behind_a_shell_script(mpi):
    script = f"! grep libmpi /proc/$$/maps && cd / && {shlex.quote(str(ring(mpi)))} | cat"
    check(mpi, "sh", "-c", script, sends=10)


def dynamic(mpi):
    return compiled("mpicc." + abi(mpi), "dynamic.c", "-D_GNU_SOURCE", "-Wl,--as-needed")


@pytest.mark.parametrize("mpi", ALL_MPIS)
def test_dlopen_by_name(mpi):
    check(mpi, dynamic(mpi), SONAMES[abi(mpi)], sends=1)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_dlopen_by_path(mpi):
    path = run("cc", "-print-file-name=" + SONAMES[abi(mpi)]).stdout.strip()
    check(mpi, dynamic(mpi), path, sends=1)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_csharp_with_threads_that_sit_in_a_receive(mpi):
    need("mono")
    program = compiled("mcs", "Threads.cs", "-define:" + abi(mpi).upper())
    check(mpi, "mono", program, 20, 2, sends=23, output="median", ranks=2)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
@pytest.mark.parametrize("way", ["preloaded", "linked", "built in"])
def test_profiler_stays_in_front_and_sees_each_call_once(mpi, way):
    library = compiled("mpicc." + abi(mpi), "profiler.c", "-shared", "-fPIC")
    if way == "preloaded":
        command = ["sh", "-c", f'LD_PRELOAD="{library} $LD_PRELOAD" exec {ring(mpi)}']
    else:
        command = [ring(mpi, library if way == "linked" else PROGRAMS / "profiler.c")]
    result, _ = check(mpi, *command, sends=10)
    assert result.stderr.count("profiled 10 sends") == 3


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_fork_and_system_are_safe(mpi):
    check(mpi, ring(mpi), "fork", sends=10)
