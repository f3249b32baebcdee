"""Wire-up through the PMIx servers of real launchers."""
import pytest

from harness import built, mpirun, run

EXCHANGE = built("tests/commands/pmix_exchange")


def outcomes(result):
    return sorted(result.stdout.splitlines())


@pytest.mark.parametrize("mpi", ["ompi", "ompi5"])
def test_many_exchanges_of_many_lengths_arrive_in_rank_order(mpi):
    assert outcomes(mpirun(3, EXCHANGE, mpi=mpi)) == [f"{rank} of 3: ok" for rank in range(3)]


def test_an_exchange_crosses_hosts(testbed):
    assert outcomes(testbed(2).mpirun(2, 2, EXCHANGE)) == [f"{rank} of 4: ok" for rank in range(4)]


def test_a_rank_that_stays_away_ends_the_exchange_at_the_deadline():
    assert outcomes(mpirun(2, EXCHANGE, "late")) == ["0 of 2: ETIMEDOUT", "1 of 2: ok"]


def test_parts_of_different_lengths_are_refused():
    assert outcomes(mpirun(2, EXCHANGE, "uneven")) == ["0 of 2: EPROTO", "1 of 2: EPROTO"]


@pytest.mark.parametrize("env", [{}, {"PMIX_NAMESPACE": "ended", "PMIX_RANK": 0}])
def test_without_a_server_the_message_names_the_launchers_that_have_one(env):
    said = run(EXCHANGE, env={**env, "LSAN_OPTIONS": "detect_leaks=0"}).stdout
    assert said.startswith("ENODEV") and "no PMIx server" in said and "srun --mpi=pmix" in said


def test_hydra_is_not_mistaken_for_two_jobs_of_one_rank():
    assert mpirun(2, EXCHANGE, mpi="mpich").stdout.count("no PMIx server") == 2
