"""The harness itself: the other tests count on it to notice what goes wrong."""
import pytest

from harness import PEER_MPIS, PEERS, PYTHON, SOURCE, SYSTEM_MPIS, Job, abi, mpirun, run


def run_test(folder, body):
    (folder / "test_inner.py").write_text(
        f"import conftest\nfrom harness import *\nconftest.GRACE_S = 0.1\ndef test(): {body}\n")
    return run(PYTHON, "-B", "-m", "pytest", "-p", "conftest", cwd=folder, check=False,
               env={"PYTHONPATH": SOURCE / "tests/e2e"})


def test_a_detached_process_fails_its_test(tmp_path):
    result = run_test(tmp_path, "run('setsid', '-f', 'sleep', '60')")
    assert result.returncode == 1
    assert "processes stayed behind" in result.stdout and "sleep 60" in result.stdout


def test_a_file_that_only_skips_exits_with_77(tmp_path):
    assert run_test(tmp_path, "need('no-such-program')").returncode == 77


def test_a_timeout_fails_and_ends_the_whole_job():
    job = Job("sh", "-c", "setsid -f sleep 60; echo started; sleep 60")
    job.wait_for_output("started")
    with pytest.raises(pytest.fail.Exception, match="timeout"):
        job.wait(timeout=0.1)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS + PEER_MPIS)
def test_each_launcher_passes_the_environment(mpi):
    result = mpirun(2, "printenv", "LUGGER_RANKS_PER_ENGINE", mpi=mpi, per_engine=1)
    assert result.stdout.split() == ["1", "1"]


@pytest.mark.parametrize("mpi", PEER_MPIS)
def test_a_program_built_on_debian_loads_the_peers_library(mpi):
    library = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[abi(mpi)]
    code = f"import ctypes; ctypes.CDLL('{library}'); print(open('/proc/self/maps').read())"
    assert f"{(PEERS / mpi).resolve()}/lib/libmpi.so" in mpirun(1, PYTHON, "-c", code,
                                                                mpi=mpi).stdout


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_testbed_spreads_ranks_over_hosts(testbed, mpi):
    result = testbed(2).mpirun(2, 1, "hostname", mpi=mpi)
    assert sorted(result.stdout.split()) == ["node1", "node2"]
