"""A validated ping-pong and a part of each conformance program, on every provider."""
import json
import shlex
import subprocess

import pytest

from harness import LUGGER, PEERS, RIGS, built, need, need_mpi, run
from test_collectives import CARRY_ALL, logs, native_logs

RANKS = 3  # On two nodes.
COLLECTIVES = 7, 12, 300_000, 1  # The seed, rounds, most bytes and threads.


def jobs(launch, flags=()):
    """A script that runs each job in the folder $RIG_SCRATCH. `launch` starts the ranks."""
    def carried(name, program, *arguments):
        return [LUGGER, "run", "--require", *CARRY_ALL, *flags, "--stats", f"{name}.json",
                built(f"tests/{program}-openmpi"), *arguments]

    commands = {
        "pingpong": [LUGGER, "pingpong", *flags, "-c", "-m", "1:1M", "-i", 2, "-x", 1, "-W", 4,
                     "--json"],
        "p2p": carried("p2p", "mpi/conformance", "--carried", "messages"),
        "rma": carried("rma", "rma/windows", "traffic_matches_a_model"),
        "collectives": carried("collectives", "collectives/random", "logs", *COLLECTIVES),
    }
    return 'cd "$RIG_SCRATCH"; mkdir logs\n' + "".join(
        f"{shlex.join(map(str, launch + command))} >{name}.out\n"
        for name, command in commands.items())


def assert_conforms(folder, provider, ranks=RANKS):
    pingpong = json.loads((folder / "pingpong.out").read_text())
    assert pingpong["provider"] == pingpong["fabric_provider"] == provider
    assert pingpong["validated"]
    assert {(row["path"], row["bytes"]) for row in pingpong["latency"]} == {
        (path, 1 << shift) for path in ("fabric", "daemon") for shift in range(21)}
    for kind in "p2p", "rma", "collectives":
        stats = json.loads((folder / f"{kind}.json").read_text())
        assert stats["provider"] == provider
        assert stats["calls"][kind]["carried"] > 0 and stats["calls"][kind]["native"] == 0
    assert (folder / "p2p.out").read_text().endswith("finished\n")
    assert (folder / "rma.out").read_text() == "1 passed\n"
    assert logs(folder / "logs") == native_logs(ranks, *COLLECTIVES)


def run_on_one_host(folder, *rig, flags=(), env=None, timeout=120):
    need_mpi("ompi")
    script = jobs([RIGS / "launch", "ompi+yield", "local", RANKS],
                  ["--ranks-per-engine", 2, *flags])
    run(*rig, "sh", "-ec", script, env={"RIG_SCRATCH": folder, **(env or {})}, timeout=timeout)


@pytest.mark.parametrize("asked, provider", [("net", "net"), ("tcp", "tcp;ofi_rxm")])
def test_tcp_of_libfabric_1_17(tmp_path, asked, provider):
    if not subprocess.getoutput("pkg-config --modversion libfabric").startswith("1.17."):
        pytest.skip("the system's libfabric is not 1.17")
    run_on_one_host(tmp_path, flags=["--provider", asked])
    assert_conforms(tmp_path, provider)


def test_tcp_of_libfabric_2(tmp_path):
    need_mpi("mpich5")
    # The library alone, since its neighbours would replace the system's MPI. It finds what it
    # needs through its own run path, which is relative to where it was found.
    (tmp_path / "lib").mkdir()
    for library in (PEERS / "mpich5/lib").glob("*.so.*"):
        if library.name.startswith(("libfabric.", "libibverbs.", "librdmacm.", "libefa.")):
            (tmp_path / "lib" / library.name).symlink_to(library)
    run_on_one_host(tmp_path, env={"LD_LIBRARY_PATH": tmp_path / "lib"})
    assert_conforms(tmp_path, "tcp")  # Under 1.17 that would be net or tcp;ofi_rxm.


def test_psm2_is_picked_where_it_is_offered(tmp_path):
    need("fi_info")
    run_on_one_host(tmp_path, RIGS / "psm2", "env", "-u", "FI_PROVIDER")
    assert_conforms(tmp_path, "psm2")


def test_verbs_is_picked_where_it_is_offered(tmp_path):
    need("qemu-system-x86_64", "busybox", "cpio", "depmod", "rdma")
    run_on_one_host(tmp_path, RIGS / "verbs", env={"RIG_TIMEOUT": 600}, timeout=650)
    assert_conforms(tmp_path, "verbs;ofi_rxm")


def test_psm3_between_hosts(testbed, tmp_path):
    need("fi_info")
    need_mpi("impi")
    bed = testbed(2)
    script = jobs([RIGS / "launch", "ompi+yield", 2, 2, RIGS / "psm3"])
    run("sh", "-ec", script, env={**bed.env, "RIG_SCRATCH": tmp_path}, timeout=120)
    assert_conforms(tmp_path, "psm3", ranks=4)
