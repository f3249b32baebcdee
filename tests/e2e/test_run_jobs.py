"""`lugger run` in real jobs: falling back, --require, --native and the reports."""
import os
import signal

import pytest

from harness import LUGGER, SYSTEM_MPIS, mpirun, wait_until
from languages import lugger_run, ring, run_with_stats

each_abi = pytest.mark.parametrize("mpi", SYSTEM_MPIS)


@each_abi
def test_job_that_cannot_start_lugger_runs_natively_unless_it_is_required(mpi):
    broken = ["--provider", "absent", "--ranks-per-engine", 1]
    result = mpirun(2, *lugger_run(*broken), ring(mpi), mpi=mpi)
    assert result.stdout == "ok\n"
    assert result.stderr.count("lugger:") == 1 and "absent" in result.stderr
    result = mpirun(2, *lugger_run("--require", *broken), ring(mpi), mpi=mpi, check=False)
    assert result.returncode != 0 and "ok" not in result.stdout.split()
    assert "because of --require" in result.stderr


@each_abi
def test_stats_count_every_call_and_byte(mpi):
    _, stats = run_with_stats(4, ring(mpi), mpi=mpi, per_engine=2)
    assert (stats["format"], stats["format_version"]) == ("lugger-stats", 1)
    assert (stats["carried"], stats["ranks"], stats["engines"]) == (True, 4, 2)
    assert stats["provider"] and stats["counters"]["records_received"] >= 20
    assert stats["calls"].pop("p2p") == {
        "carried": 80, "carried_bytes": 160, "native": 0, "native_because": {}}
    assert not any(kind["carried"] or kind["native"] for kind in stats["calls"].values())


@pytest.mark.parametrize("command", [["run", "--summary"], ["advise"]], ids=["run", "advise"])
def test_reports_outlast_the_tool_interface(command):
    result = mpirun(3, LUGGER, *command, ring("mvapich"), "tools", mpi="mvapich")
    assert result.stdout == "ok\n" and "3 ranks" in result.stderr


def test_native_flag_is_obeyed_and_reported():
    result, stats = run_with_stats(2, ring(), flags=["--native", "p2p", "--summary"])
    assert stats["calls"]["p2p"] == {
        "carried": 0, "carried_bytes": 0, "native": 40, "native_because": {"asked": 40}}
    assert result.stderr.count("40 native: --native asked for it") == 1


def test_abort_keeps_its_status_and_ends_the_engines():
    result = mpirun(2, *lugger_run("--require"), ring(), "abort", per_engine=1, check=False)
    assert result.returncode == 42


def test_script_may_use_lugger_run_again():
    _, stats = run_with_stats(2, LUGGER, "run", ring())
    assert stats["calls"]["p2p"]["carried"] == 40


def test_report_goes_to_the_first_rank_that_asks():
    result = mpirun(1, *lugger_run(), ring(), ":", "-n", 2, *lugger_run("--summary"), ring())
    assert result.stderr.count("60 carried") == 1


@each_abi
def test_job_in_which_only_some_ranks_use_lugger_ends_with_a_message(mpi):
    result = mpirun(1, *lugger_run("--start-timeout", "300ms"), ring(mpi), ":", "-n", 1, ring(mpi),
                    mpi=mpi, check=False, timeout=20)
    assert result.returncode != 0
    assert "put 'lugger run' before every program" in result.stderr


def test_engine_that_starts_ahead_serves_the_job_or_ends(testbed):
    bed = testbed(2)
    assert "80 carried" in bed.mpirun(2, 2, *lugger_run("--summary"), ring()).stderr
    # These ranks refuse before they ask for an engine, and go on until the test has looked.
    job = bed.start_mpirun(2, 1, *lugger_run(), "env", "LUGGER_COPY=wrong", ring(), "pause")
    job.wait_for_output("paused", count=2)
    wait_until(lambda: not job.pids("luggerd"), "the unused engines to end")
    for pid in job.pids("ring"):
        os.kill(pid, signal.SIGUSR1)
    assert "running on the native MPI" in job.wait().stderr
