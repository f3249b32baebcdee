"""Several users on one node, with real user ids, under a service that runs as root."""
import json
import os
import re
import resource

import pytest

import jobs
from harness import PYTHON
from jobs import SEPARATE, Traffic

ALICE, BOB, STAFF = 61001, 61002, 61100
RESERVED = f"reserved-cpus = {max(os.sched_getaffinity(0))}\n"

# Tries each way into a process and its socket, and prints those that were open.
PRY = """
import os, socket, struct, sys
pid, name, key = int(sys.argv[1]), sys.argv[2], bytes.fromhex(sys.argv[3])
def talk(packet):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(10)
    connection.connect("\\0" + name)
    connection.send(packet)
    return connection.recv(1000) or open("/nonexistent")
ways = {"signal": lambda: os.kill(pid, 0),
        "memory": lambda: open(f"/proc/{pid}/mem", "rb"),
        "descriptors": lambda: os.readlink(f"/proc/{pid}/fd/3"),
        "status": lambda: talk(struct.pack("II", 1, 9)),
        "attach": lambda: talk(struct.pack("II16sI4x", 1, 5, key, 0))}
for way, attempt in ways.items():
    try:
        attempt()
        print(way)
    except OSError:
        pass
"""

HOLD_CONNECTIONS = """
import socket, sys, time
held = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(600)]
for connection in held:
    connection.connect(sys.argv[1])
print("holds", flush=True)
time.sleep(60)
"""


@pytest.fixture
def root(testbed, open_folder):
    (open_folder / "tree").mkdir()
    return jobs.Host(testbed(1), "node1", tree=jobs.public_tree(open_folder / "tree"))


@pytest.fixture
def alice(root):
    return root.as_user(ALICE, [STAFF])


@pytest.fixture
def bob(root):
    return root.as_user(BOB)


def test_an_engine_has_exactly_its_users_rights(root, alice, serve):
    service = serve(RESERVED, root.under("setpriv", "--groups=4,6"))
    for user, uid, groups in (alice, ALICE, str(STAFF)), (root.as_user(0), 0, ""):
        job = Traffic([user] * 2, "idle", env=service.env).until("waits")
        engine = job.engine_of(0)
        status = jobs.proc_status(engine)
        assert int(status["PPid"]) == service.pid
        assert status["Uid"].split() == status["Gid"].split() == [str(uid)] * 4
        assert (status["Groups"], status["NoNewPrivs"]) == (groups, "1")
        assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
        held = [os.readlink(f"/proc/{engine}/fd/{fd}") for fd in os.listdir(f"/proc/{engine}/fd")]
        with open(f"/proc/{engine}/maps") as maps, open(f"/proc/{engine}/limits") as limits:
            assert not re.search("engines|signalfd", maps.read() + " ".join(held))
            assert re.search(r"Max data size +2147483648 ", limits.read())
        job.release().succeeds()


@pytest.mark.parametrize("config", ["", RESERVED], ids=["own engine", "service's engine"])
def test_one_user_cannot_see_join_or_disturb_anothers_job(root, alice, bob, serve, config):
    service = serve(config, root)
    hers = Traffic([alice] * 2, "idle", env=service.env).until("waits")
    name = re.search(r"@(lugger-engine-\w+)", root.run("ss", "-Hlx").stdout)[1]
    pry = [PYTHON, "-c", PRY, hers.engine_of(0), name, hers.key().hex()]
    assert bob.run(*pry).stdout.split() == []  # Even with the key.
    # The same attempts get an answer for the owner, who still cannot enter the service's engine.
    assert alice.run(*pry).stdout.split() == [
        "signal", *([] if config else ["memory", "descriptors"]), "status", "attach"]

    his = Traffic([bob] * 2, "mixed", 60, env=service.env).until("runs")
    seen = json.loads(bob.lugger("status", "--json").stdout)
    assert ([engine["uid"] for engine in seen["engines"]], seen["engines_of_other_users"]) == (
        [BOB], 1)
    assert sorted(engine["uid"] for engine in root.engines()) == [ALICE, BOB]
    hers.release().succeeds()
    his.release().succeeds()


def test_ranks_of_two_users_cannot_share_an_engine(alice, bob):
    Traffic([alice, bob]).fails(f"runs as user {ALICE}, not {BOB}")


def test_limits_count_for_each_user_alone(root, alice, bob, serve):
    service = serve(RESERVED + "engines-per-user = 2\nmemory-per-user = 64M", root)
    hers = Traffic([alice] * 2, "idle", env={**service.env, **SEPARATE}).until("waits")
    Traffic([alice], env=service.env).fails(f"user {ALICE} has reached engines-per-user = 2")
    Traffic([bob], env={**service.env, "LUGGER_MEMORY_BUDGET": "65M"}).fails("memory-per-user")
    his = Traffic([bob], "idle", env=service.env).until("waits")
    assert [engine["budget_bytes"] for engine in bob.engines()] == [32 << 20]
    hers.release().succeeds()
    his.release().succeeds()


def test_one_user_cannot_keep_another_from_the_service(root, alice, bob, serve):
    service = serve(RESERVED, root)
    hog = bob.under("prlimit", f"--nofile={resource.getrlimit(resource.RLIMIT_NOFILE)[1]}").start(
        PYTHON, "-c", HOLD_CONNECTIONS, service.socket)
    hog.wait_for_output("holds")
    Traffic([alice], env=service.env).succeeds()
    assert f"of user {ALICE}" in service.job.stderr
    hog.process.kill()


def test_no_path_or_variable_of_the_job_reaches_the_services_engine(root, alice, serve):
    service = serve(RESERVED, root)
    planted = {name: "/planted" for name in ("FI_PROVIDER_PATH", "HWLOC_XMLFILE", "LUGGER_STATS")}
    job = Traffic([alice.under("env", "LD_LIBRARY_PATH=/planted:" + str(root.tree))] * 2, "idle",
                  env={**service.env, **SEPARATE, **planted}).until("waits")
    for entry in "environ", "cmdline":
        with open(f"/proc/{job.engine_of(0)}/{entry}", "rb") as file:
            assert b"planted" not in file.read()
    job.release().succeeds()
    Traffic([alice], env={**service.env, "LUGGER_PROVIDER": "../planted.so"}).fails(
        "no space or slash")


def test_a_job_in_another_namespace_starts_its_own_engine(root, serve):
    service = serve(RESERVED, root)
    for flags in ["--net"], ["--pid", "--fork", "--mount-proc"], ["--map-root-user"]:
        Traffic([root.under("unshare", *flags)], env=service.env).succeeds()
    assert service.end().count("starts its own engine") == 3


def test_a_job_does_not_trust_another_users_service(root, alice, bob, serve, open_folder):
    open_folder.chmod(0o777)
    service = serve(RESERVED + "provider = nonesuch", bob)
    job = Traffic([alice] * 2, env={**service.env, **SEPARATE})
    job.succeeds()
    assert "belongs to neither root nor you" in job.ranks[0].stderr
