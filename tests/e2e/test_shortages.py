"""Jobs that run out of descriptors or memory. test_systemd.py has locked memory on RDMA."""
import re
import resource

import pytest

import jobs
from harness import wait_until
from jobs import HERE, SEPARATE, Traffic

MIB = 1 << 20


def test_every_limit_on_descriptors_gives_the_right_data_or_says_what_to_raise():
    env = {**SEPARATE, "LUGGER_START_TIMEOUT": "4s", "LUGGER_PEER_TIMEOUT": "4s"}
    started = {limit: Traffic([HERE.under("prlimit", f"--nofile={limit}")] * 2, "mixed", 0, env=env)
               for limit in [*range(4, 11), 34, 35, 64]}
    for limit, job in started.items():
        results = [rank.wait(check=False) for rank in job.ranks]
        if limit >= 35 or not any(result.returncode for result in results):
            job.succeeds()
        else:
            job.fails("ulimit -n")
    assert "error" in started[4].ranks[0].stderr


def test_an_engine_without_a_spare_descriptor_keeps_its_connections(testbed):
    hosts = jobs.hosts(testbed(2), 2)
    job = Traffic(hosts, "idle").until("waits")
    engine = job.engine_of(0)
    limits = resource.prlimit(engine, resource.RLIMIT_NOFILE)
    resource.prlimit(engine, resource.RLIMIT_NOFILE, (3, limits[1]))
    before = jobs.cpu_ns(engine)
    assert [entry["state"] for entry in hosts[0].engines()] == ["silent"]
    assert jobs.cpu_ns(engine) - before < 0.5e9, "the visitor keeps the engine spinning"
    job.release().succeeds()


def test_engines_without_a_descriptor_for_a_new_connection_say_so():
    """Nodes 1 and 3 first talk in the second round."""
    job = Traffic([HERE] * 4, "idle", env={**SEPARATE, "LUGGER_PEER_TIMEOUT": "2s"}).until("waits")
    for rank in 1, 3:
        resource.prlimit(job.engine_of(rank), resource.RLIMIT_NOFILE, (3, 3))
    job.release().fails("has lost node", "ulimit -n", timeout=8)


def test_tcp_needs_neither_locked_memory_nor_dev_shm(testbed):
    hosts = jobs.hosts(testbed(2), 2)
    for host in hosts:
        host.run("mount", "-o", "remount,size=4k", "/dev/shm")
        assert "No space" in host.run("cp", "/bin/sh", "/dev/shm", check=False).stderr
    bare = [host.under("prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock")
            for host in hosts]
    Traffic([bare[0], bare[0], bare[1]], "mixed", 0).succeeds()
    assert hosts[0].run("ls", "-A", "/dev/shm").stdout.split() == ["sh"]


@pytest.mark.parametrize("env", [{}, SEPARATE], ids=["one node", "two nodes"])
def test_a_flood_of_payloads_stays_near_the_budget_and_arrives(testbed, env):
    [host] = jobs.hosts(testbed(1), 1)
    job = Traffic([host] * 2, "flood", 128, env={**env, "LUGGER_MEMORY_BUDGET": "4M"})
    job.until("waits", [0])
    engines = wait_until(lambda: [entry for entry in host.engines()
                                  if entry["totals"]["unexpected_messages"] == 128 * 32], "a flood")
    assert 4 * MIB <= engines[0]["buffered_bytes"] < 32 * MIB
    job.release().succeeds()


@pytest.mark.parametrize("env", [{}, SEPARATE], ids=["one node", "two nodes"])
def test_a_flood_of_envelopes_past_the_cap_names_the_sender(env):
    job = Traffic([HERE] * 2, "reverse", 2_000_000, env={**env, "LUGGER_HEAP_SIZE": "32M"})
    message = job.fails("node 0", "--heap-size", timeout=30)
    assert re.search(r"from rank 1\b", message)


@pytest.mark.parametrize("env", [{}, SEPARATE], ids=["one node", "two nodes"])
def test_a_million_unexpected_messages_arrive_last_first(env):
    Traffic([HERE] * 2, "reverse", 1_000_000, env={**env, "LUGGER_MEMORY_BUDGET": "16M"}).succeeds()
