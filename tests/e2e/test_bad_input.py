"""Wrong settings, arguments, versions, records and frames. Junk goes only to engines that run in a
network namespace of the test's own."""
import re
import socket

import pytest

import jobs
from harness import PYTHON, run, wait_until
from jobs import HERE, SEPARATE, TRAFFIC, Host, Traffic

ARGUMENT, MEMORY, TRUNCATED, JOB_FAILED = -22, -12, -90, -103

JUNK = """
import random, socket, struct, sys
chance = random.Random(1)
port, name = int(sys.argv[1]), "\\0" + sys.argv[2]
kept = []
for turn in range(150):
    for family, kind, address in [(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", port)),
                                  (socket.AF_UNIX, socket.SOCK_SEQPACKET, name)]:
        junk = chance.randbytes(chance.choice([0, 1, 8, 24, 32, 64, 300, 9000]))
        if family == socket.AF_UNIX and turn % 2:  # The right version, and each type.
            junk = struct.pack("II", 1, turn // 2 % 12) + junk
        connection = socket.socket(family, kind)
        connection.settimeout(10)
        connection.connect(address)
        try:
            if junk and family == socket.AF_UNIX:
                socket.send_fds(connection, [junk], [0] * (turn % 4))
            elif junk:
                connection.sendall(junk)
        except OSError:
            pass
        kept.append(connection)
"""


@pytest.fixture
def tree(open_folder):
    return jobs.public_tree(open_folder)


@pytest.mark.parametrize("env, parts", [
    ({"LUGGER_PROVIDER": "nonesuch"}, ['no usable provider "nonesuch"', "fi_info"]),
    ({"FI_PROVIDER": "nonesuch"}, ['no usable provider "nonesuch"', "fi_info"]),
    ({"LUGGER_INTERFACE": "nowhere0"}, ['no interface "nowhere0"', "--interface"]),
    ({"LUGGER_MEMORY_BUDGET": "lots"}, ["LUGGER_MEMORY_BUDGET: 'lots' is not a size"]),
    ({"LUGGER_ENGINE_CPUS": "1023"}, ["may not run on CPUs 1023", "--engine-cpus"]),
])
def test_one_ranks_bad_setting_fails_all_ranks_with_its_cause(env, parts):
    Traffic([HERE] * 2, env=SEPARATE, rank_env={1: env}).fails(*parts, timeout=20)


def test_without_a_launcher_the_error_says_how_to_start():
    result = run(HERE.tree / TRAFFIC, check=False, env={"LSAN_OPTIONS": "detect_leaks=0"})
    assert result.returncode == jobs.LUGGER_ERROR and "error -19" in result.stderr
    assert "no PMIx server" in result.stderr and "mpirun" in result.stderr


def test_ranks_of_two_releases_do_not_start():
    Traffic([HERE] * 2, rank_env={1: {"TRAFFIC_VERSION": 99}}).fails(
        "error -71", "rank 1 version 99", "one release")


@pytest.mark.parametrize("program, parts", [
    (r"printf '\143\0\0\0\3\0\0\0' >&3", ["error -71", "versions 99 and", "one release"]),
    ("exit 1", ["the engine died as it started"]),
    (None, ["luggerd is missing", "install lugger again"]),
])
def test_a_foreign_broken_or_missing_engine_is_named(tree, program, parts):
    (tree / "luggerd").unlink()
    if program:  # Like an engine, it reads the set-up first.
        (tree / "luggerd").write_text(f"#!/bin/sh\n(head -c1 <&3; {program}) &\n")
        (tree / "luggerd").chmod(0o755)
    Traffic([Host(tree=tree)] * 2).fails(*parts)


def test_bad_arguments_and_a_truncated_receive_are_named_and_harm_nothing(tree):
    truncated = [(TRUNCATED, "4 bytes"), "stored 4: 0123---", (0, "")]
    expected = [(ARGUMENT, "no rank 2 in a job of 2"), (ARGUMENT, "the job is NULL"),
                (ARGUMENT, "no rank 1: the job has 1"), (ARGUMENT, "no rank -1"),
                (ARGUMENT, "the tag -1 is negative"), (ARGUMENT, "buffer for 1 bytes is NULL"),
                (ARGUMENT, "do not fit"), (ARGUMENT, "the request is NULL"),
                (MEMORY, "--heap-size"), (ARGUMENT, "lugger_alloc"),
                *truncated, *truncated, (0, "")]
    lines = run(tree / "rogue", "calls").stdout.splitlines()
    assert len(lines) == len(expected)
    for line, wanted in zip(lines, expected):
        assert line == wanted or (f"): {wanted[0]}: " in line and wanted[1] in line)


@pytest.mark.parametrize("kind, detail", [("type", "type 255"), ("rank", "for rank 1"),
                                          ("length", "length 4294967295")])
def test_a_malformed_ring_record_fails_the_job(tree, kind, detail):
    receive, finalize = run(tree / "rogue", "record", kind).stdout.splitlines()
    for line in receive, finalize:
        assert f"{JOB_FAILED}: " in line and "malformed ring record" in line and detail in line
        assert socket.gethostname()[:20] in line


@pytest.fixture
def target(testbed):
    """A job of two nodes in a namespace of its own, and the port of node 0."""
    [host] = jobs.hosts(testbed(1), 1)
    job = Traffic([host] * 2, "idle", env=SEPARATE).until("waits")
    listening = host.run("ss", "-Hltnp").stdout
    return host, job, re.search(rf"127.0.0.1:(\d+) .*pid={job.engine_of(0)},", listening)[1]


def dropped(host):
    return sum(engine["counters"]["frames_dropped"] for engine in host.engines())


def test_junk_on_an_engines_port_and_socket_does_not_disturb_the_job(target):
    host, job, port = target
    engine = job.engine_of(0)
    name = re.search(rf"@(lugger-engine-\w+).*pid={engine},", host.run("ss", "-Hlxp").stdout)[1]
    before = jobs.descriptors(engine)
    host.run(PYTHON, "-c", JUNK, port, name)
    wait_until(lambda: jobs.descriptors(engine) <= before + 1, "the engine to close them all")
    job.release().succeeds()


@pytest.mark.parametrize("kind", ["keyless", "stale"])
def test_frames_of_another_job_or_from_the_past_are_counted_and_dropped(target, tree, kind):
    host, job, port = target
    key = [job.key().hex()] if kind == "stale" else []
    rogue = host.start(tree / "rogue", "frames", port, kind, *key)
    wait_until(lambda: dropped(host) >= 100, "the frames to be dropped")
    rogue.wait_for_output("sent")
    job.release().succeeds()
    rogue.process.kill()


@pytest.mark.parametrize("kind, advice", [("malformed", "check its memory"),
                                          ("version", "install one release")])
def test_a_bad_frame_with_the_jobs_key_fails_the_job_and_names_the_node(target, tree, kind, advice):
    host, job, port = target
    rogue = host.start(tree / "rogue", "frames", port, kind, job.key().hex())
    wait_until(lambda: all(entry["state"] != "running" for entry in host.engines()), "the failure")
    job.release().fails("has lost node 1 (node1)", "malformed frame", advice)
    rogue.process.kill()
