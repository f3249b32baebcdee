"""MPI's one-sided operations, from C and Fortran. The programs are in tests/rma."""
import json

import pytest

from harness import LUGGER, SOURCE, SYSTEM_MPIS, abi, built, mpirun, need_mpi
from languages import compiled, run_with_stats

CASES = 15


def windows(ranks, *cases, mpi="ompi", flags=(), **options):
    need_mpi(mpi)
    return mpirun(ranks, LUGGER, "run", "--require", *flags,
                  built("tests/rma/windows-" + abi(mpi)), *cases, mpi=mpi, **options)


@pytest.mark.parametrize("mpi, ranks, per_engine, copy", [
    ("ompi", 4, 2, "auto"),
    ("mpich", 3, 1, "auto"),
    ("ompi", 3, 3, "procfs"),  # The engine stands between ranks of one node.
])
def test_every_case(tmp_path, mpi, ranks, per_engine, copy):
    stats = tmp_path / "stats.json"
    result = windows(ranks, "all", mpi=mpi, per_engine=per_engine,
                     flags=["--copy", copy, "--stats", stats])
    assert result.stdout == f"{CASES} passed\n"
    calls = json.loads(stats.read_text())["calls"]
    assert calls["rma"]["carried"] > 10000 and calls["rma"]["native"] == 0
    assert calls["collectives"]["carried"] > 0  # With one rank a node, only because of the windows.


def test_the_cases_hold_for_the_native_library():
    # Debian 12's MPICH 4.0 fetches wrong data here.
    result = windows(3, "traffic_matches_a_model", "groups_order_their_epochs", mpi="mpich5",
                     flags=["--native", "rma"])
    assert result.stdout == "2 passed\n"


def test_a_stray_access_ends_the_job_with_its_cause():
    result = windows(3, "a_stray_is_fatal_by_default", per_engine=1, check=False)
    assert result.returncode != 0
    assert ("lugger: rank 0: 8 bytes at displacement 8 lie outside the window of rank 2, which has "
            "12 bytes") in result.stderr


def test_a_dead_lock_holder_ends_the_job():
    # The launcher is told to let the others run on, so that it is lugger that ends them.
    result = windows(3, "a_lock_holder_dies", per_engine=1, check=False,
                     env={"OMPI_MCA_orte_enable_recovery": "1"})
    assert "took the lock" not in result.stdout
    assert any(line.startswith("lugger: rank 0: ") and "rank 1" in line
               for line in result.stderr.splitlines()), result.stderr


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
@pytest.mark.parametrize("flags", [(), ("-DF08",)], ids=["mpi", "mpi_f08"])
def test_fortran(mpi, flags):
    program = compiled("mpifort." + abi(mpi), SOURCE / "tests/rma/counter.F90", *flags)
    result, stats = run_with_stats(2, program, mpi=mpi, per_engine=1)
    assert result.stdout == "counted 100 and 50.0\n"
    assert stats["calls"]["rma"]["carried"] == 2 * (1 + 2 * 50 + 2)


def test_debians_default_settings_make_windows_across_hosts(testbed):
    need_mpi("ompi")
    result = testbed(3).mpirun(3, 1, "env", "-u", "OMPI_MCA_osc", LUGGER, "run", "--require",
                               built("tests/rma/windows-openmpi"), "counters_are_atomic",
                               "an_absent_target_delays_nobody")
    assert result.stdout == "2 passed\n"
