"""Runs the C conformance program, tests/mpi, natively and under lugger."""
import os
import signal

import pytest

from harness import (LUGGER, PEER_MPIS, SANITIZER, SYSTEM_MPIS, abi, built, mpirun, need, run,
                     start_mpirun)
from languages import run_with_stats

# Only `requests` and `files` have point-to-point calls that stay native.
CARRIED = ["messages", "communicators", "datatypes", "errors", "traffic"]
STANDARD = CARRIED + ["requests", "newer", "files"]
both_abis = pytest.mark.parametrize("mpi", SYSTEM_MPIS)
# A seed of one's own gives other datatypes and other traffic.
SEED = os.environ.get("LG_TEST_SEED", "1")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(mpi):
    return built(f"tests/mpi/conformance-{abi(mpi)}")


def carried(ranks, *suites, mpi, **options):
    """Returns the counts of point-to-point calls."""
    result, stats = run_with_stats(ranks, program(mpi), "--carried", "--seed", SEED, *suites,
                                   mpi=mpi, **options)
    assert result.stdout.endswith("finished\n")
    assert stats["calls"]["p2p"]["carried"] > ranks
    return stats["calls"]["p2p"]


@both_abis
@pytest.mark.skipif(bool(SANITIZER), reason="runs none of lugger")
def test_the_suites_hold_natively(mpi):
    assert mpirun(2, program(mpi), *STANDARD, "threads", mpi=mpi).stdout.endswith("finished\n")


@both_abis
def test_every_call_is_carried_within_and_between_nodes(mpi):
    assert carried(3, *CARRIED, "progress", mpi=mpi, per_engine=2)["native"] == 0


@both_abis
def test_native_calls_work_beside_carried_ones(mpi):
    counts = carried(3, "requests", "newer", "files", mpi=mpi, per_engine=2)
    assert counts["native_because"]["intercommunicator"] > 0


@both_abis
def test_threads(mpi):
    assert carried(3, "threads", "traffic", mpi=mpi, per_engine=2)["native"] == 0


def test_one_node():
    carried(2, *STANDARD, "progress", mpi="ompi")


def test_small_budget_and_no_cross_process_copies():
    carried(4, "messages", "datatypes", "traffic", mpi="ompi", per_engine=2,
            flags=["--memory-budget", "1M", "--copy", "procfs"])


@pytest.mark.parametrize("mpi", PEER_MPIS)
@pytest.mark.skipif(bool(SANITIZER), reason="the same code as above")
def test_other_libraries_need_no_rebuild(mpi):
    carried(2, *STANDARD, "threads", mpi=mpi, per_engine=1)


@pytest.mark.skipif("LG_TEST_LARGE" not in os.environ, reason="takes 4 GiB; set LG_TEST_LARGE")
@pytest.mark.parametrize("per_engine", [1, 2])
@both_abis
def test_a_message_of_more_than_four_gibibytes(mpi, per_engine):
    carried(2, "large", mpi=mpi, per_engine=per_engine, timeout=300)


@both_abis
def test_a_fatal_error_names_its_cause(mpi):
    result = mpirun(2, LUGGER, "run", "--require", program(mpi), "fatal", mpi=mpi, check=False)
    assert result.returncode != 0 and "finished" not in result.stdout
    assert "lugger: rank 0: a communicator of size 2 has no rank 2" in result.stderr


def test_a_failed_job_raises_an_error_in_every_wait():
    job = start_mpirun(2, LUGGER, "run", "--require", program("ompi"), "failure")
    try:
        job.wait_for_output("waiting", count=2)
        [engine] = job.pids("luggerd")
        os.kill(engine, signal.SIGKILL)
        job.wait_for_output("every call returned", count=2)
        assert job.stderr.count("lugger: rank 1: ") == 1
    finally:
        job.stop()


def with_gpu_library():
    run("cc", "-shared", "-xc", "-", "-o", "libcudart.so.12", input="int stand_in;")
    script = 'LD_PRELOAD="$LD_PRELOAD:$PWD/libcudart.so.12" exec "$0"'
    return ["sh", "-c", script, program("ompi")]


def with_gpu_code():
    need("objcopy")
    run("objcopy", "--add-section", f".nv_fatbin={__file__}", program("ompi"), "with-gpu-code")
    return ["./with-gpu-code"]


@pytest.mark.parametrize("command, cause", [(with_gpu_library, "GPU runtime libcudart.so.12"),
                                            (with_gpu_code, "contains GPU code")])
def test_one_rank_with_a_gpu_keeps_the_job_native_unless_buffers_are_on_the_host(command, cause):
    def start(*flags):
        return mpirun(1, LUGGER, "run", *flags, program("ompi"), ":",
                      "-n", 1, LUGGER, "run", *flags, *command())

    result = start()
    [line] = [line for line in result.stderr.splitlines() if line.startswith("lugger: ")]
    assert cause in line and "--host-buffers" in line and result.stdout == "finished\n"
    assert "lugger: " not in start("--require", "--host-buffers").stderr
