"""The messages of lugger.h, within a node and over the real TCP provider, and the examples."""
from harness import BUILD, FOREIGN, PYTHON, SOURCE, built, mpirun, run

CASES = ["lengths", "absent", "early-return", "order", "cancel", "threads"]


def messages(ranks, *words, per_engine, **settings):
    env = {f"LUGGER_{name.upper()}": value for name, value in settings.items()}
    result = run(built("tests/api/messages"), ranks, *words,
                 env={"LUGGER_RANKS_PER_ENGINE": per_engine, **env})
    return result.stdout.split()[-1]


def test_one_node_needs_no_fabric():
    assert messages(3, *CASES, per_engine=3) == "none"


def test_a_rank_talks_to_itself():
    assert messages(1, *CASES, per_engine=1) == "none"


def test_nodes_talk_over_tcp():
    assert messages(3, *CASES, per_engine=2) in ("net", "tcp")


def test_the_provider_can_be_chosen():
    assert messages(2, *CASES, per_engine=1, provider="tcp;ofi_rxm") == "tcp;ofi_rxm"


def test_engines_reach_absent_ranks_where_copying_is_denied():
    messages(3, "deny-copying", "lengths", "absent", per_engine=2)


def test_nothing_is_lost_with_no_budget_at_all():
    messages(3, "lengths", "absent", "order", "cancel", "threads", per_engine=2, memory_budget=1)


def test_the_c_example():
    lines = mpirun(3, built("tests/api/ring"), per_engine=2).stdout.splitlines()
    assert sorted(lines) == [f"rank {rank} of 3: the two blocks add up to {total} each"
                             for rank, total in enumerate([2, 1, 3])]


def test_the_python_example():
    result = mpirun(3, *FOREIGN, PYTHON, SOURCE / "examples/hello.py", per_engine=2,
                    env={"LD_LIBRARY_PATH": BUILD})
    assert result.stdout.splitlines() == [f"hello from rank {rank}" for rank in range(3)]
