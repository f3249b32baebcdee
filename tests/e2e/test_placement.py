"""Where engines run, and how many a host gets. tests/service/seats_test.c has large topologies."""
import os
import time

import pytest

import jobs
from harness import start_mpirun
from jobs import HERE, SEPARATE, TRAFFIC, Traffic

CPUS = sorted(os.sched_getaffinity(0))[:2]
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")

# A stand-in for a launcher's daemon, in a PID namespace where nothing else is bound to a CPU.
LAUNCH = """
for cpu in $1; do PMI_RANK=0 taskset -c $cpu sleep 60 & done
sleep 0.1
PMI_RANK=1 taskset -c $2 $3 idle
"""


def engine_under_launcher(host, allowed, neighbours):
    class Launched(jobs.Host):
        def start(self, *_, env):
            return host.start("taskset", "-c", ",".join(map(str, allowed)), "unshare", "--pid",
                              "--fork", "--kill-child", "--mount-proc", "sh", "-c",
                              'sh -c "$0" "$@"; exit', LAUNCH, "-", " ".join(map(str, neighbours)),
                              CPUS[0], HERE.tree / TRAFFIC, env=env)
    job = Traffic([Launched()]).until("waits")
    [engine] = host.engines()
    job.ranks[0].process.kill()
    return engine["cpus"], engine["polls"]


def share_a_core():
    with open(f"/sys/devices/system/cpu/cpu{CPUS[0]}/topology/thread_siblings") as mask:
        return int(mask.read().replace(",", ""), 16) >> CPUS[1] & 1


@pytest.mark.parametrize("case", ["spare", "outside the launcher's", "another rank's"])
def test_an_engine_takes_a_core_only_if_it_is_spare(testbed, case):
    [host] = jobs.hosts(testbed(1), 1)
    placed = engine_under_launcher(host, CPUS[:1] if case == "outside the launcher's" else CPUS,
                                   CPUS[1:] if case == "another rank's" else [])
    takes = case == "spare" and not share_a_core()
    assert placed == (str(CPUS[takes]), takes)


def test_an_engine_does_not_inherit_the_binding_of_the_rank_that_starts_it():
    job = start_mpirun(2, "sh", "-c", f"set -- {CPUS[0]} {CPUS[1]}; shift $PMIX_RANK; "
                       f"exec taskset -c $1 {HERE.tree / TRAFFIC} idle")
    job.wait_for_output("waits", 2)
    assert os.sched_getaffinity(job.pids("luggerd")[0]) != {CPUS[0]}
    job.stop()


def test_an_engine_on_its_own_core_stops_polling_when_only_heartbeats_pass():
    env = {**SEPARATE, "LUGGER_ENGINE_CPUS": CPUS[1], "LUGGER_PEER_TIMEOUT": "4s"}
    job = Traffic([HERE] * 2, "idle", env=env).until("waits")
    engine = job.engine_of(0)
    time.sleep(1.2)
    before = jobs.cpu_ns(engine)
    time.sleep(1)
    assert jobs.cpu_ns(engine) - before < 0.02e9
    job.release().succeeds()


def test_engines_on_one_reserved_cpu_share_it_fairly(serve):
    service = serve(f"reserved-cpus = {CPUS[1]}")
    bound = HERE.under("taskset", "-c", CPUS[0])
    pair = [Traffic([bound] * 2, "mixed", 60, env={**service.env, **SEPARATE}) for _ in range(2)]
    engines = [job.until("runs").engine_of(rank) for job in pair for rank in range(2)]
    before = [jobs.cpu_ns(engine) for engine in engines]
    time.sleep(1)
    used = [jobs.cpu_ns(engine) - earlier for engine, earlier in zip(engines, before)]
    assert min(used) > max(used) / 5
    for job in pair:
        job.release().succeeds()


@pytest.mark.parametrize("adapter, spans_hosts, env, engines", [
    (True, True, {}, 2), (False, True, {}, 1), (True, False, {}, 1),
    (True, True, {"LUGGER_PROVIDER": "tcp"}, 1), (True, True, {"LUGGER_RANKS_PER_ENGINE": 3}, 1)])
def test_each_numa_domain_gets_an_engine_on_an_rdma_fabric(testbed, adapter, spans_hosts, env,
                                                           engines):
    """sysfs is made to show two domains and an adapter. The messages still go over TCP."""
    hosts = jobs.hosts(testbed(2), 2)
    hosts[0].run("sh", "-ec", f"""
        mount -t tmpfs tmpfs /sys/class; mount -t tmpfs tmpfs /sys/devices/system/node
        {'mkdir -p /sys/class/infiniband/mlx5_0' if adapter else ''}
        cd /sys/devices/system/node; mkdir node0 node1
        echo {CPUS[0]} >node0/cpulist; echo {CPUS[1]} >node1/cpulist""")
    places = [hosts[0].under("taskset", "-c", cpu) for cpu in (*CPUS, CPUS[0])]
    job = Traffic(places + hosts[1:] * spans_hosts, "idle", env=env).until("waits")
    groups = sorted([rank["rank"] for rank in engine["ranks"]] for engine in hosts[0].engines())
    assert groups == ([[0, 2], [1]] if engines == 2 else [[0, 1, 2]])
    job.release().succeeds()
