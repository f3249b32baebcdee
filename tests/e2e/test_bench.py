"""`lugger bench` with real launchers, engines and MPI libraries. No speed is asserted."""
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, LUGGER, RIGS, built, mpirun, need, need_mpi, need_root, run

BRIEF = ["--rounds", 1, "-i", 2, "-x", 1, "-c", "--json"]
ENV = {"LSAN_OPTIONS": "detect_leaks=0", "OMPI_MCA_mpi_yield_when_idle": 1}
ALL = {"fabric", "lugger", "mpi-over-lugger", "native-mpi"}


def contenders_by_test(report):
    assert not [note for note in report["notes"] if "hung" in note and "native" not in note]
    for result in report["results"]:
        assert result["unit"] == "%" or all(v["median"] > 0 for v in result["values"].values())
    return {result["test"]: set(result["values"]) for result in report["results"]}


def transports(report):
    return {contender["id"]: contender["transport"] for contender in report["contenders"]}


@pytest.mark.parametrize("mpi, name, library", [("ompi", "openmpi", "Open MPI"),
                                                ("mpich", "mpich", "MPICH")])
def test_every_contender_runs_every_test_that_it_has_over_tcp(mpi, name, library):
    need_mpi(mpi)
    report = json.loads(run(LUGGER, "bench", *BRIEF, "-m", "32K:128K", "--mpi", name, env=ENV,
                            timeout=120).stdout)
    found = contenders_by_test(report)
    for test in "latency", "rate", "bandwidth", "exchange-overlap", "blocking-both", "compute":
        assert found[test] == ALL
    for test in ("threads-1", "threads-4", "counter", "put", "get", "barrier", "allreduce",
                 "allgather", "broadcast", "iallreduce-overlap", "ibroadcast-overlap"):
        assert found[test] == ALL - {"fabric"}
    assert found["alltoall"] == found["ialltoall-both"] == ALL - {"fabric", "lugger"}
    assert library in report["setup"]["versions"]
    assert "over TCP" in transports(report)["native-mpi"]
    assert transports(report)["fabric"].endswith(" on lo")


def test_a_launcher_spreads_more_than_two_ranks_over_hosts(testbed):
    report = json.loads(run(
        LUGGER, "bench", *BRIEF, "-m", "8:8", "--only", "latency,one-sided,collectives", "--",
        RIGS / "launch", "ompi+yield", 2, 2, env={**ENV, **testbed(2).env}, timeout=120).stdout)
    found = contenders_by_test(report)
    assert found["latency"] == ALL and found["counter"] == found["allgather"] == ALL - {"fabric"}
    assert "rank 0 on node1 and rank 3 on node2" in report["setup"]["job"]
    assert "over TCP" in transports(report)["native-mpi"]


def test_the_users_choice_of_transport_holds_and_is_pointed_out():
    need_mpi("ompi")
    report = json.loads(run(
        LUGGER, "bench", *BRIEF, "-m", "8:8", "--only", "latency,one-sided", "--contenders",
        "native-mpi", "--", "mpirun.openmpi", "-n", 2, "--oversubscribe", "--mca", "btl",
        "self,vader", "--mca", "osc", "monitoring", env=ENV).stdout)
    assert set(contenders_by_test(report)) == {"latency"}
    assert "not TCP" in transports(report)["native-mpi"]
    assert "native MPI made no window. MPI_Win_create: " in " ".join(report["notes"])


def test_the_wrong_mpi_for_the_launcher_is_named():
    need_mpi("ompi")
    result = run(LUGGER, "bench", "--mpi", "mpich", "--", "mpirun.openmpi", "-n", 2,
                 "--oversubscribe", env=ENV, check=False)
    assert result.returncode == 1 and "should have 2 ranks and has 1" in result.stderr


def test_under_a_launcher_it_says_how_to_call_it():
    assert "lugger bench -- mpirun" in mpirun(1, LUGGER, "bench", check=False).stderr


def test_an_ordinary_user_on_one_cpu_gets_all_columns():
    need_root()
    need("setpriv", "taskset")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for file in BUILD.glob("*lugger*"):
            if file.is_file():
                shutil.copy(file, home)
        home.chmod(0o777)
        result = run("taskset", "-c", min(os.sched_getaffinity(0)), "setpriv", "--reuid=65534",
                     "--regid=65534", "--clear-groups", home / "lugger", "bench", *BRIEF, "-m", 1,
                     "--only", "latency", cwd=home, env={**ENV, "HOME": home, "TMPDIR": home})
    assert contenders_by_test(json.loads(result.stdout)) == {"latency": ALL}


@pytest.mark.parametrize("call, test", [("Recv", "latency"), ("Bcast", "broadcast"),
                                        ("Allreduce", "allreduce"), ("Put", "put")])
def test_validation_finds_one_flipped_bit(call, test):
    result = mpirun(2, "env", f"LD_PRELOAD={built('tests/commands/corrupt.so')}",
                    f"CORRUPT_CALL={call}", built("lugger-bench-openmpi"), "ranks=2", "validate=1",
                    f"{test}:512,4096", env={"OMPI_MCA_odls_base_sigkill_timeout": 0}, check=False)
    assert f"figure {test} 512 " in result.stdout and "4096 0 " not in result.stdout
    assert result.returncode != 0 and "wrong data" in result.stderr
