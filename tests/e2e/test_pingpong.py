"""`lugger pingpong` in real jobs."""
import json
import re

import pytest

from harness import LUGGER, SANITIZER, mpirun, run

PINGPONG = [LUGGER, "pingpong", "-i", 5, "-x", 1]


def is_tcp(provider):
    return provider.split(";")[0] in ("tcp", "net")


@pytest.mark.parametrize("mpi, ranks", [("ompi", 2), ("mpich", 3)])
def test_both_paths_carry_every_size_intact_over_loopback(mpi, ranks):
    result = mpirun(ranks, *PINGPONG, "-m", "0:1M", "-W", 8, "-c", "--json", mpi=mpi)
    report = json.loads(result.stdout)
    assert (report["format"], report["format_version"]) == ("lugger-pingpong", 1)
    assert is_tcp(report["provider"]) and report["interface"] == "lo"
    rows = [(size, path) for size in [0] + [1 << n for n in range(21)]
            for path in ("fabric", "daemon")]
    assert [(row["bytes"], row["path"]) for row in report["latency"]] == rows
    assert [(row["bytes"], row["path"]) for row in report["bandwidth"]] == rows
    for row in report["latency"]:
        assert 0 < row["min_us"] <= row["p50_us"] <= row["p99_us"] and row["iterations"] == 5
    for row in report["bandwidth"]:
        assert row["mb_per_s"] == pytest.approx(row["messages_per_s"] * row["bytes"] / 1e6)
        assert row["window"] == 8 and row["messages_per_s"] > 0


def test_the_table_has_comments_and_one_row_of_numbers_for_each_size():
    lines = mpirun(2, LUGGER, "pingpong", "-m", "3:12", "--time", "2ms").stdout.splitlines()
    rows = [[float(word) for word in line.split()] for line in lines if line[0] != "#"]
    assert [(row[0], len(row)) for row in rows] == [(3, 11), (6, 11), (12, 11)]
    assert sum(bool(re.search("provider (tcp|net)", line)) for line in lines) == 2


def test_the_partner_is_on_another_host(testbed):
    report = json.loads(testbed(2).mpirun(2, 2, *PINGPONG, "-m", "8:8", "-c", "--json").stdout)
    assert report["hosts"] == ["node1", "node2"] and report["interface"] != "lo"


def test_ranks_that_share_an_engine_are_said_to_use_shared_memory():
    table = mpirun(2, *PINGPONG, "-m", 1, "--path", "daemon", "--ranks-per-engine", 2).stdout
    assert "through shared memory" in table and "fabric" not in table


def test_all_pairs_gives_a_symmetric_table():
    table = mpirun(4, *PINGPONG, "--all-pairs", "-c").stdout
    rows = [line.replace("*", "").split()[1:5] for line in table.splitlines() if line[0] != "#"]
    assert rows == [list(column) for column in zip(*rows)]
    for node, row in enumerate(rows):
        assert row.pop(node) == "-" and min(map(float, row)) > 0
    assert table.endswith(" of 6\n")


def test_all_pairs_marks_the_links_of_a_throttled_node(testbed):
    bed = testbed(3)
    bed.run("node2", "tc", "qdisc", "replace", "dev", "eth0", "root", "tbf", "rate", "5mbit",
            "burst", "8k", "limit", "1m")
    report = json.loads(bed.mpirun(3, 1, LUGGER, "pingpong", "--all-pairs", "-m", "64K", "-i", 3,
                                   "-x", 1, "--json").stdout)
    assert [node["host"] for node in report["nodes"]] == ["node1", "node2", "node3"]
    assert [(link["from"], link["to"]) for link in report["links"] if link["slow"]] == [
        (0, 1), (1, 2)]


def test_without_a_launcher_it_names_two():
    result = run(*PINGPONG, check=False)
    assert result.returncode == 1 and "no PMIx server" in result.stderr
    assert "mpirun" in result.stderr and "srun" in result.stderr


@pytest.mark.parametrize("ranks, flags, message", [
    (1, [], "has one rank and needs two"),
    (2, ["-p", "nonesuch"], "nonesuch"),
    (2, ["--path", "fabric", "--interface", "nonesuch0"], "nonesuch0"),
    (2, ["-m", "64G:64G"], "give -m a smaller size"),
])
def test_a_job_that_cannot_start_says_why_once(ranks, flags, message):
    # An address space of 32 GiB, because a large machine could afford the buffers.
    if "-m" in flags and SANITIZER:
        pytest.skip("a sanitizer needs more address space")
    limit = ["prlimit", f"--as={32 << 30}"] if "-m" in flags else []
    result = mpirun(ranks, *limit, *PINGPONG, *flags, check=False)
    said = [line for line in result.stderr.splitlines() if line.startswith("lugger pingpong: ")]
    assert result.returncode != 0 and len(said) == 1 and message in said[0]
