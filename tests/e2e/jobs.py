"""Jobs of tests/service/traffic.c, and node services, for the tests that disturb them."""
import contextlib
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import processes
from harness import BUILD, LUGGER, Job, built, wait_until

LUGGERD = BUILD / "luggerd"
TRAFFIC = "tests/service/traffic"
SEPARATE = {"LUGGER_RANKS_PER_ENGINE": 1}  # Each rank acts as a node.
LUGGER_ERROR = 3  # The exit status of a rank.


class Host:
    """Where commands run: a host of a testbed, or with no arguments this machine."""

    def __init__(self, bed=None, name=None, prefix=(), tree=BUILD):
        self.bed, self.name, self.prefix, self.tree = bed, name, list(prefix), tree

    def under(self, *prefix):
        """The same host, with a command such as prlimit before every command."""
        return Host(self.bed, self.name, [*self.prefix, *prefix], self.tree)

    def as_user(self, uid, groups=()):
        membership = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
        return self.under("setpriv", f"--reuid={uid}", f"--regid={uid}", membership,
                          "env", "-C", "/")

    def start(self, *command, env=None):
        if not self.bed:
            return Job(*self.prefix, *command, env=env)
        every_cpu = ",".join(map(str, os.sched_getaffinity(0)))
        return self.bed.start(self.name, "exec", *self.prefix, *command,
                              env={"TESTBED_CPUS": every_cpu, **(env or {})})

    def run(self, *command, env=None, **options):
        return self.start(*command, env=env).wait(**options)

    def lugger(self, *arguments, **options):
        return self.run(self.tree / LUGGER.name, *arguments, **options)

    def engines(self):
        """`lugger status`. It asks every engine in the namespace, so that must be the test's."""
        assert self.bed
        return json.loads(self.lugger("status", "--json").stdout)["engines"]


HERE = Host()


def hosts(bed, count):
    return [Host(bed, f"node{i + 1}") for i in range(count)]


def public_tree(folder):
    """A copy of the programs that every user can run, wherever the build lies."""
    (folder / TRAFFIC).parent.mkdir(parents=True)
    for path in [LUGGER, LUGGERD, built(TRAFFIC), *BUILD.glob("*.so*")]:
        if path.is_file():
            shutil.copy(path, folder / path.relative_to(BUILD))
    shutil.copy(built("tests/service/rogue"), folder)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    return folder


def proc_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def private_kib(pid):
    return int(proc_status(pid)["RssAnon"].split()[0])


def segment_kib(engine):
    """The memory behind an engine's segment, whoever has touched it."""
    return sum(fd.stat().st_blocks // 2 for fd in Path(f"/proc/{engine}/fd").iterdir()
               if "memfd:lugger" in os.readlink(fd))


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def segments(pid):
    """The inodes of the segments that a process maps or holds open."""
    found = set()
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
        found |= {int(line.split()[4]) for line in lines if "memfd:lugger" in line}
        found |= {fd.stat().st_ino for fd in Path(f"/proc/{pid}/fd").iterdir()
                  if "memfd:lugger" in os.readlink(fd)}
    return found


def wait_stopped(*pids):
    wait_until(lambda: all(processes.state(pid) == "T" for pid in pids), "processes to stop")


def stop(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    wait_stopped(*pids)


def resume(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGCONT)


class Traffic:
    """One rank on each of `places`. `rank_env` maps a rank to variables for it alone."""

    def __init__(self, places, *arguments, env=None, rank_env=None):
        self.meeting = tempfile.TemporaryDirectory(prefix="lugger-meeting-")
        os.chmod(self.meeting.name, 0o777)
        self.ranks = [place.start(place.tree / TRAFFIC, *arguments, env={
            "TRAFFIC_MEETING": self.meeting.name, "TRAFFIC_RANK": rank, "TRAFFIC_SIZE": len(places),
            **(env or {}), **(rank_env or {}).get(rank, {})}) for rank, place in enumerate(places)]
        self.pids = [rank.pid for rank in self.ranks]

    def until(self, word, ranks=None):
        for rank in range(len(self.ranks)) if ranks is None else ranks:
            self.ranks[rank].wait_for_output(f"rank {rank} {word}")
        return self

    def engine_of(self, rank):
        """The engine that has the rank's segment."""
        return wait_until(lambda: [pid for pid in self.ranks[0].pids("luggerd")
                                   if segments(pid) & segments(self.pids[rank])], "an engine")[0]

    def key(self):
        """The job's secret, from rank 0's part of the first exchange."""
        return Path(self.meeting.name, "1.0").read_bytes()[72:88]

    def abort(self):
        Path(self.meeting.name, "abort").touch()

    def release(self):
        for rank in self.ranks:
            rank.process.send_signal(signal.SIGUSR1)
        return self

    def succeeds(self, timeout=60):
        for number, rank in enumerate(self.ranks):
            assert f"rank {number} done" in rank.wait(timeout).stdout
        self.meeting.cleanup()

    def fails(self, *parts, ranks=None, timeout=5):
        """Each of the ranks reports an error that holds all `parts`, within `timeout` seconds."""
        chosen = self.ranks if ranks is None else [self.ranks[rank] for rank in ranks]
        try:
            wait_until(lambda: all("error" in rank.stderr or rank.process.poll() is not None
                                   for rank in chosen), "the ranks to fail", timeout)
        finally:
            print(*self.ranks, sep="\n")
        for rank in chosen:
            result = rank.wait(check=False)
            assert result.returncode == LUGGER_ERROR
            for part in parts:
                assert part in result.stderr
        return chosen[0].stderr


class Service:
    """luggerd with a configuration and a socket of its own. Jobs find it through `env`."""

    def __init__(self, folder, config="", host=HERE):
        self.host, self.config, self.socket = host, folder / "luggerd.conf", folder / "socket"
        self.env = {"LUGGER_SERVICE_SOCKET": self.socket}
        self.config.write_text(config)
        self.start()

    def start(self):
        self.job = self.host.start(self.host.tree / LUGGERD.name, "--config", self.config,
                                   "--socket", self.socket)
        self.pid = self.job.pid
        self.job.wait_for_output("ready")

    def reload(self, config, expected="reloaded"):
        count = self.job.stderr.count(expected)
        self.config.write_text(config)
        os.kill(self.pid, signal.SIGHUP)
        self.job.wait_for_output(expected, count + 1)

    def end(self):
        """Returns the log."""
        self.job.process.terminate()
        return self.job.wait().stderr
