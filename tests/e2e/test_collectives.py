"""Collectives give the native results, in every shape, and fail with a message."""
import functools
import json
import os
import re
import tempfile
from pathlib import Path

import pytest

from harness import LUGGER, PEER_MPIS, SANITIZER, SYSTEM_MPIS, abi, built, mpirun, start_mpirun
from languages import compiled, run_with_stats

SEED = int(os.environ.get("LG_TEST_SEED", "1"))
# Open MPI's tuned algorithms fail when ranks use different datatypes. Its plain ones do not.
PLAIN_ALGORITHMS = {"OMPI_MCA_coll": "basic,self,libnbc"}
CARRY_ALL = ["--collectives", "all"]
not_sanitized = pytest.mark.skipif(bool(SANITIZER), reason="adds no code, and takes long")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_program(mpi):
    return built(f"tests/collectives/random-{abi(mpi)}")


def conformance(mpi):
    return built(f"tests/mpi/conformance-{abi(mpi)}")


def logs(folder):
    return {path.name: path.read_text().splitlines() for path in Path(folder).iterdir()}


@functools.cache
def native_logs(ranks, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        mpirun(ranks, random_program("ompi"), folder, *arguments, "blocking", env=PLAIN_ALGORITHMS)
        return logs(folder)


def assert_all_carried(stats, least):
    for kind in "collectives", "reductions":
        assert stats["calls"][kind]["carried"] >= least and stats["calls"][kind]["native"] == 0


def compare(ranks, *, seed=SEED, rounds=40, most_bytes=3_000_000, threads=1, mpi="ompi", flags=(),
            **options):
    arguments = seed, rounds, most_bytes, threads
    os.mkdir("logs")
    _, stats = run_with_stats(ranks, random_program(mpi), "logs", *arguments, mpi=mpi,
                              flags=[*CARRY_ALL, *flags], **options)
    assert logs("logs") == native_logs(ranks, *arguments)
    assert_all_carried(stats, rounds)


@pytest.mark.parametrize("mpi, ranks, per_engine", [
    ("ompi", 1, None), ("ompi", 5, None), ("ompi", 5, 1), ("ompi", 5, 3), ("mpich", 5, 2)])
def test_random_collectives_give_the_native_results(mpi, ranks, per_engine):
    compare(ranks, mpi=mpi, per_engine=per_engine)


@not_sanitized
@pytest.mark.parametrize("mpi", PEER_MPIS)
def test_random_collectives_under_other_libraries(mpi):
    compare(3, seed=SEED + 1, rounds=25, mpi=mpi, per_engine=2)


def test_threads_run_collectives_side_by_side():
    compare(4, seed=SEED + 2, rounds=15, most_bytes=600_000, threads=3, per_engine=2)


@not_sanitized
def test_a_small_budget_and_no_cross_process_copies():
    compare(5, per_engine=2, flags=["--memory-budget", "1M", "--copy", "procfs"])


@not_sanitized
@pytest.mark.parametrize("hosts, per_host, placement", [(3, 3, ["--map-by", "node"]), (32, 1, [])])
def test_real_hosts(testbed, hosts, per_host, placement):
    arguments = SEED + 3, 12, 1_000_000, 1
    os.mkdir("logs")
    testbed(hosts).mpirun(hosts, per_host, *placement, LUGGER, "run", "--require", *CARRY_ALL,
                          "--stats", Path("stats").resolve(), random_program("ompi"),
                          Path("logs").resolve(), *arguments, timeout=120)
    assert logs("logs") == native_logs(hosts * per_host, *arguments)
    stats = json.loads(Path("stats").read_text())
    assert stats["engines"] == hosts
    assert_all_carried(stats, hosts)


@pytest.mark.parametrize("mpi, per_engine", [("ompi", None), ("ompi", 2), ("mpich", 2)])
def test_progress_order_and_errors(mpi, per_engine):
    result, stats = run_with_stats(3, conformance(mpi), "--carried", "collectives", mpi=mpi,
                                   flags=CARRY_ALL, per_engine=per_engine)
    assert result.stdout.endswith("finished\n")
    # A user's operation, a scan and a refused operation, once on each rank.
    assert stats["calls"]["reductions"]["native_because"] == {
        "user_op": 3, "operation": 3, "datatype": 3}


def rounding(*flags, carried=True):
    command = [conformance("ompi"), "rounding"]
    result = (run_with_stats(6, *command, flags=flags, per_engine=2)[0] if carried
              else mpirun(6, *command))
    return re.search(r"bits \w+", result.stdout)[0]


@not_sanitized
def test_every_run_rounds_alike():
    assert rounding(*CARRY_ALL) == rounding(*CARRY_ALL)


@not_sanitized
@pytest.mark.parametrize("kind", ["reductions", "collectives"])
def test_native_rounding_can_be_restored(kind):
    assert rounding("--native", kind) == rounding(carried=False)


@not_sanitized
@pytest.mark.parametrize("mpi", [*SYSTEM_MPIS, "ompi5"])
def test_fortran(mpi):
    program = compiled("mpif90." + abi(mpi), "collectives.f90", "-fallow-argument-mismatch", "-w")
    result, stats = run_with_stats(3, program, mpi=mpi, flags=CARRY_ALL, per_engine=2)
    assert result.stdout.count("ok") == 3
    assert_all_carried(stats, 150)


@pytest.mark.parametrize("per_engine", [None, 1])
def test_calls_that_do_not_match_end_the_job_with_both_named(per_engine):
    result = mpirun(2, LUGGER, "run", "--require", *CARRY_ALL, conformance("ompi"), "mismatch",
                    per_engine=per_engine, check=False)
    assert result.returncode != 0 and "finished" not in result.stdout
    for words in "an allreduce of 8 bytes", "an allreduce of 16 bytes", "with matching counts":
        assert words in result.stderr


@pytest.mark.parametrize("ranks, per_engine", [(1, None), (3, None), (5, 2)])
def test_the_c_api(ranks, per_engine):
    result = mpirun(ranks, built("tests/collectives/api"), per_engine=per_engine)
    assert result.stdout == "ok\n" * ranks


@pytest.mark.parametrize("per_engine", [None, 2])
@pytest.mark.parametrize("command, line", [
    (lambda: [built("tests/collectives/api")], "failed: "),
    (lambda: [LUGGER, "run", "--require", conformance("ompi")], "lugger: rank ")], ids=["C", "MPI"])
def test_a_rank_that_dies_in_a_collective_ends_the_job(command, line, per_engine):
    # The shell outlives its rank, so that the launcher does not end the job before lugger does.
    job = start_mpirun(4, "sh", "-c", '"$@" death; exec sleep 60', "-", *command(),
                       per_engine=per_engine)
    try:
        job.wait_for_output(line)
        [cause, *_] = re.findall(re.escape(line) + ".*", job.stdout + job.stderr)
        assert "rank 3" in cause.removeprefix(line)
    finally:
        job.stop()
