"""Processes that die or stop, and links that fail. A job ends with the right data or a message.

test_service.py does the same to the service. The jobs have no launcher, which would end the
survivors before they can speak, and conftest.py checks that no process stays behind.
"""
import os
import re
import signal
import socket
import time

import pytest

import jobs
from harness import SLOWDOWN, need, start_mpirun, wait_until
from jobs import HERE, SEPARATE, TRAFFIC, Traffic

PATIENCE_S = 2 * SLOWDOWN
IMPATIENT = {"LUGGER_PEER_TIMEOUT": PATIENCE_S, "LUGGER_START_TIMEOUT": 2 * PATIENCE_S}
TWO_BY_TWO = {"LUGGER_RANKS_PER_ENGINE": 2}
NODE_1 = f"node 1 ({socket.gethostname()[:20]}"
# A job's exchanges: before the second the engines run, before the third the ranks have attached,
# and before the fourth the engines have met.
STEPS = [2, 3, 4]


def at_step(step, env):
    job = Traffic([HERE] * 4, "mixed", 0, env={**TWO_BY_TWO, **env, "TRAFFIC_STOP_AT": step})
    jobs.wait_stopped(*job.pids)
    return job


def underway(moment, env):
    """At shutdown, all but rank 0 are in lugger_finalize()."""
    env = {**TWO_BY_TWO, **env}
    if moment == "transfer":
        return Traffic([HERE] * 4, "mixed", 60, env=env).until("runs")
    job = Traffic([HERE] * 4, "last", 0, env=env).until("waits", [0]).until("finalizes", [1, 2, 3])
    return job


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("victim", [2, 3])
def test_a_rank_killed_at_start_up_takes_nothing_with_it(victim, step):
    job = at_step(step, {})
    job.ranks[victim].process.kill()
    job.abort()
    jobs.resume(*job.pids)
    job.fails("check that all of them start", ranks={0, 1, 2, 3} - {victim})


@pytest.mark.parametrize("moment", ["transfer", "shutdown"])
@pytest.mark.parametrize("victim", [2, 3])
def test_a_killed_rank_is_named_on_every_node_within_five_seconds(victim, moment):
    job = underway(moment, {})
    job.ranks[victim].process.kill()
    job.fails(f"rank {victim} on {NODE_1}", "has ended", ranks={1, 2, 3} - {victim})
    job.release().fails(f"rank {victim} on {NODE_1}", ranks=[0])


def test_an_engine_ends_when_all_its_ranks_are_killed():
    job = underway("transfer", {})
    for rank in job.ranks:
        rank.process.kill()
    wait_until(lambda: not job.ranks[0].pids(), "the engines to end", timeout=5)


@pytest.mark.parametrize("step", STEPS)
def test_an_engine_killed_at_start_up_fails_all_ranks(step):
    job = at_step(step, IMPATIENT)
    os.kill(job.engine_of(2), signal.SIGKILL)
    jobs.resume(*job.pids)
    job.fails("engine", socket.gethostname()[:20], ranks=[2, 3], timeout=5 + 2 * PATIENCE_S)
    job.fails(socket.gethostname()[:20], timeout=5 + 2 * PATIENCE_S)


@pytest.mark.parametrize("moment", ["transfer", "shutdown"])
def test_a_killed_engine_is_named_by_its_ranks_and_by_the_other_node(moment):
    job = underway(moment, IMPATIENT)
    os.kill(job.engine_of(2), signal.SIGKILL)
    job.fails(f"the engine of {NODE_1}", "has died", ranks=[2, 3])
    job.release()
    if moment == "shutdown" and job.ranks[0].wait(PATIENCE_S + 5, check=False).returncode == 0:
        job.ranks[1].wait()  # The dead engine had said that its node was finished.
    else:
        job.fails(f"has lost {NODE_1}", ranks=[0, 1], timeout=PATIENCE_S + 5)


def test_an_engine_does_not_spin_on_a_dead_peer():
    job = Traffic([HERE] * 2, "idle", env=SEPARATE).until("waits")
    survivor = job.engine_of(0)
    os.kill(job.engine_of(1), signal.SIGKILL)
    time.sleep(1.3)  # Until its next heartbeat.
    before = int(jobs.proc_status(survivor)["voluntary_ctxt_switches"]), jobs.cpu_ns(survivor)
    time.sleep(0.5)
    assert int(jobs.proc_status(survivor)["voluntary_ctxt_switches"]) - before[0] < 500
    assert jobs.cpu_ns(survivor) - before[1] < 0.1e9
    for rank in job.ranks:
        rank.process.kill()


def test_a_launcher_ends_a_job_whose_engine_is_killed():
    job = start_mpirun(4, HERE.tree / TRAFFIC, "mixed", 60, per_engine=2)
    job.wait_for_output("runs", 4)
    os.kill(job.pids("luggerd")[0], signal.SIGKILL)
    result = job.wait(timeout=15, check=False)
    assert result.returncode != 0 and re.search("has died|has lost", result.stderr)


def test_stopped_ranks_and_a_suspended_job_are_not_silence():
    """All at once, since each has to outlast the timeout."""
    cases = [(underway(moment, IMPATIENT), whole)
             for moment in ("transfer", "shutdown") for whole in (False, True)]
    stopped = []
    for job, whole in cases:
        stopped += [*job.pids, job.engine_of(0), job.engine_of(2)] if whole else [job.pids[2]]
    jobs.stop(*stopped)
    time.sleep(1.5 * PATIENCE_S)
    jobs.resume(*stopped)
    for job, _ in cases:
        job.release().succeeds()


@pytest.mark.parametrize("moment", [*STEPS, "transfer", "shutdown"])
def test_an_engine_that_is_stopped_and_continued_loses_nothing(moment):
    job = at_step(moment, {}) if moment in STEPS else underway(moment, {})
    engine = job.engine_of(2)
    jobs.stop(engine)
    jobs.resume(*job.pids)
    job.release()
    time.sleep(0.3)
    jobs.resume(engine)
    job.succeeds()


def test_an_engine_that_stays_stopped_is_given_up():
    job = underway("transfer", IMPATIENT)
    engine = job.engine_of(2)
    jobs.stop(engine)
    job.fails(f"has lost {NODE_1}", f"silent for {PATIENCE_S} s", ranks=[0, 1],
              timeout=PATIENCE_S + 5)
    jobs.resume(engine)
    job.fails("has lost", ranks=[2, 3], timeout=PATIENCE_S + 5)


def test_an_engine_that_stays_stopped_at_start_up_is_given_up():
    job = at_step(2, {"LUGGER_START_TIMEOUT": PATIENCE_S})
    engine = job.engine_of(2)
    jobs.stop(engine)
    jobs.resume(*job.pids)
    job.fails("did not answer", socket.gethostname()[:20], timeout=PATIENCE_S + 5)
    jobs.resume(engine)


def drop_arrivals(host, which=""):
    host.run("nft", "table ip loss { chain in { type filter hook input priority 0; "
             f"iif eth0 {which} counter drop; }}; }}")


def cut_two_ways(testbed, env):
    """Two jobs: one loses the carrier, and the other's packets vanish."""
    need("nft")
    hosts = jobs.hosts(testbed(4), 4)
    pair = [Traffic(hosts[first:first + 2], "mixed", 60, env=env) for first in (0, 2)]
    for job in pair:
        job.until("runs")
    hosts[1].run("ip", "link", "set", "eth0", "down")
    drop_arrivals(hosts[3])
    return hosts, pair


def test_a_link_that_is_cut_for_five_seconds_loses_nothing(testbed):
    hosts, pair = cut_two_ways(testbed, {})
    time.sleep(5)
    hosts[1].run("ip", "link", "set", "eth0", "up")
    hosts[3].run("nft", "delete table ip loss")
    for job in pair:
        job.release().succeeds()


def test_a_link_that_is_cut_for_good_is_named_on_both_sides(testbed):
    _, pair = cut_two_ways(testbed, IMPATIENT)
    for job, (near, far) in zip(pair, [("node1", "node2"), ("node3", "node4")]):
        job.fails(f"has lost node 1 ({far}) on eth0", ranks=[0], timeout=PATIENCE_S + 5)
        job.fails(f"has lost node 0 ({near}) on eth0", ranks=[1], timeout=PATIENCE_S + 5)


def test_a_link_that_is_down_from_the_start_is_named(testbed):
    need("nft")
    hosts = jobs.hosts(testbed(2), 2)
    drop_arrivals(hosts[1])
    Traffic(hosts, env={"LUGGER_START_TIMEOUT": PATIENCE_S}).fails(
        "(node1) has not heard from", "firewalls", timeout=PATIENCE_S + 5)


def test_dropped_packets_lose_nothing(testbed):
    need("nft")
    hosts = jobs.hosts(testbed(2), 2)
    for host in hosts:
        drop_arrivals(host, "numgen inc mod 29 7")
    Traffic(hosts, "mixed", 2).succeeds()
    assert int(re.search(r"packets (\d+)", hosts[0].run("nft", "list ruleset").stdout)[1]) > 0
