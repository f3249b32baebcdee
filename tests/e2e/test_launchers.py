"""Jobs across hosts under each launcher, and on hosts with interfaces that lead nowhere."""
import json
import time

import pytest

import processes
from harness import LUGGER, PEER_MPIS, RIGS, SYSTEM_MPIS, Job, abi, built, need, run, wait_until


def steady(mpi, stats, *arguments):
    return [LUGGER, "run", "--require", "--stats", stats,
            built(f"tests/launchers/steady-{abi(mpi)}"), *arguments]


def assert_carried(result, stats, ranks):
    assert result.stdout.count(f"of {ranks} is done") == ranks
    report = json.loads(stats.read_text())
    assert report["calls"]["p2p"]["carried"] > 0 and report["calls"]["p2p"]["native"] == 0
    assert report["provider"] != "none"


@pytest.mark.parametrize("mpi", SYSTEM_MPIS + PEER_MPIS)
def test_a_job_crosses_hosts_under_its_own_launcher(testbed, tmp_path, mpi):
    stats = tmp_path / "stats"
    assert_carried(testbed(2).mpirun(2, 2, *steady(mpi, stats), mpi=mpi), stats, 4)


def test_mpich_ends_although_its_ranks_sent_only_one_way(testbed, tmp_path):
    bed = testbed(2)
    for _ in range(8):  # Its UCX device hangs in a third of such jobs, if nothing prevents it.
        bed.mpirun(2, 2, *steady("mpich", tmp_path / "stats"), mpi="mpich", timeout=30)


class Slurm:
    def __init__(self, bed):
        need("slurmctld", "slurmd", "srun", "munged")
        self.bed = bed
        earlier = processes.descendants()
        run(RIGS / "slurm", "up", env=bed.env)
        bed.keepers |= processes.descendants() - earlier

    def start(self, *command, **env):
        return Job(RIGS / "slurm", *command, env={**self.bed.env, **env})

    def run(self, *command):
        return self.start(*command).wait()

    def srun(self, plugin, *command, **env):
        return self.start("srun", f"--mpi={plugin}", "-N2", "-n4", *command,
                          OMPI_MCA_mpi_yield_when_idle=1, OMPI_MCA_pml="ob1", **env)

    def job_id(self):
        return self.run("squeue", "-h", "-o", "%i").stdout.strip()

    def files(self):
        listing = "find /dev/shm -type f; ss -Hltn"
        return [self.bed.run(host, "sh", "-c", listing).stdout for host in ("node1", "node2")]


@pytest.fixture
def slurm(testbed):
    return Slurm(testbed(2))


@pytest.mark.parametrize("mpi, plugin", [("ompi", "pmix"), ("mpich", "pmi2")])
def test_srun_runs_a_program(slurm, tmp_path, mpi, plugin):
    stats = tmp_path / "stats"
    assert_carried(slurm.srun(plugin, *steady(mpi, stats)).wait(), stats, 4)


def test_srun_wires_up_pingpong(slurm):
    result = slurm.run("srun", "--mpi=pmix", "-N2", LUGGER, "pingpong", "-c", "-m", "8:8", "-i",
                       20, "-x", 2, "--json")
    assert {row["path"] for row in json.loads(result.stdout)["latency"]} == {"fabric", "daemon"}


@pytest.mark.parametrize("signal", [[], ["--signal=KILL"]], ids=["plain", "kill"])
def test_scancel_leaves_nothing_behind(slurm, tmp_path, signal):
    before = slurm.files()
    # Without Open MPI's own shared memory, any file that stays is lugger's.
    job = slurm.srun("pmix", *steady("ompi", tmp_path / "stats", tmp_path / "never"),
                     OMPI_MCA_btl="self,tcp")
    job.wait_for_output("running", 4)
    assert len(job.pids("luggerd")) == 2
    slurm.run("scancel", *signal, slurm.job_id())
    assert job.wait(check=False).returncode != 0
    wait_until(lambda: not job.pids(), "the engines' end", timeout=5)
    assert slurm.files() == before


def test_a_job_resumes_after_a_suspension_longer_than_the_peer_timeout(slurm, tmp_path):
    stats, end = tmp_path / "stats", tmp_path / "end"
    job = slurm.srun("pmix", *steady("ompi", stats, end), LUGGER_PEER_TIMEOUT="2s")
    job.wait_for_output("running", 4)
    ranks, job_id = job.pids("steady-openmpi"), slurm.job_id()
    assert len(ranks) == 4
    slurm.run("scontrol", "suspend", job_id)
    wait_until(lambda: all(processes.state(pid) == "T" for pid in ranks), "the suspension")
    time.sleep(2.5)
    slurm.run("scontrol", "resume", job_id)
    end.touch()
    assert_carried(job.wait(), stats, 4)


# Each sorts before the testbed's eth0, by name and by address. {n} is the host's number.
DEAD_ENDS = {
    "the same address on each host": "10.0.0.1/24",
    "another network on each host": "10.0.{n}.1/24",
    "one network that is not connected": "10.0.0.{n}/24",
}


def add_dead_end(bed, address):
    for n in (1, 2):
        bed.run(f"node{n}", "sh", "-ec", f"""
            ip link add dead0 type veth peer name dead1
            ip address add {address.format(n=n)} dev dead0
            ip link set dead0 up; ip link set dead1 up""")


# The native MPI is told the way, and lugger is not.
NATIVE_ON_ETH0 = {"OMPI_MCA_btl_tcp_if_include": "eth0", "OMPI_MCA_oob_tcp_if_include": "eth0"}


@pytest.mark.parametrize("dead_end", DEAD_ENDS)
def test_an_interface_that_reaches_the_peer_is_picked(testbed, tmp_path, dead_end):
    bed, stats = testbed(2), tmp_path / "stats"
    add_dead_end(bed, DEAD_ENDS[dead_end])
    assert_carried(bed.mpirun(2, 1, *steady("ompi", stats), env=NATIVE_ON_ETH0), stats, 2)


def test_a_chosen_interface_that_reaches_nothing_gives_an_error(testbed, tmp_path):
    bed = testbed(2)
    add_dead_end(bed, "10.0.0.{n}/24")
    result = bed.mpirun(2, 1, "env", "LUGGER_INTERFACE=dead0", "LUGGER_START_TIMEOUT=3s",
                        *steady("ompi", tmp_path / "stats"), env=NATIVE_ON_ETH0, check=False)
    assert result.returncode != 0 and "choose an --interface that reaches" in result.stderr
