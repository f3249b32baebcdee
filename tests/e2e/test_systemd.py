"""The units under real systemd, with engines on Soft-RoCE inside the sandbox."""
import json
import tempfile
from pathlib import Path

import pytest

import jobs
from harness import RIGS, SOURCE, built, need, need_root, run


@pytest.fixture(scope="module")
def facts():
    need_root()
    need("qemu-system-x86_64", "systemctl", "busybox")
    with tempfile.TemporaryDirectory(prefix="lugger-test-") as folder:
        result = run(RIGS / "systemd", SOURCE / "tests/service/under-systemd",
                     jobs.public_tree(Path(folder)), built("systemd/luggerd.service"),
                     SOURCE / "systemd/luggerd.socket", timeout=620, env={"RIG_TIMEOUT": 600})
    print(result.stdout)
    return dict(line.partition(": ")[::2] for line in result.stdout.splitlines())


def test_the_first_job_activates_the_service(facts):
    assert facts["before a job"] == "inactive"
    assert facts["with a job"] == "active Serving; reserved CPUs: 1"
    assert facts["listeners"] == "1", "the service has not adopted systemd's socket"


def test_engines_reach_rdma_from_the_sandbox_on_the_reserved_cpu(facts):
    assert [(engine["provider"], engine["uid"], engine["cpus"])
            for engine in json.loads(facts["engines"])["engines"]] == [
                ("verbs;ofi_rxm", 61001, "1")] * 2
    assert facts["in the unit"] == "3"


def test_a_bad_reload_fails_and_is_logged_as_the_only_error(facts):
    assert facts["bad reload"] == "fails active"
    assert facts["errors"].startswith("/etc/lugger/luggerd.conf:1: reserved-cpus: 'none'")


def test_the_watchdog_replaces_a_hung_service_and_no_sound_one(facts):
    assert (facts["restarts while sound"], facts["restarts after a hang"]) == ("0", "1")


def test_a_job_outlives_a_crash_a_restart_and_a_stop(facts):
    assert "rank 0 done" in facts["job"] and "rank 1 done" in facts["job"]
    assert facts["last notice"].startswith("stopping; engines running: 2. They go on")


def test_too_little_locked_memory_is_named(facts):
    assert "rig" in facts["without locked memory"] and "ulimit -l" in facts["without locked memory"]
    assert facts["left behind"] == "0"
