"""Starts real jobs for the end-to-end tests, and ends them whatever happens.

    result = mpirun(4, LUGGER, "run", built("tests/mpi/ring-" + abi(mpi)), mpi=mpi, per_engine=2)

A command that fails or outlasts its timeout fails the test and shows its output. conftest.py
fails a test that leaves a process behind.
"""
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import processes

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LG_TEST_BUILD", SOURCE / "build")).resolve()
RIGS = SOURCE / "tests/rigs"
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/lugger-peers"))
LUGGER = BUILD / "lugger"
PYTHON = "/usr/bin/python3"  # The one that sees the distribution's mpi4py and numpy.

SYSTEM_MPIS = ("ompi", "mpich")
PEER_MPIS = ("ompi5", "mpich5", "mvapich", "impi")

# The path of libasan or libtsan if the build is sanitized, else "".
SANITIZER = os.environ.get("LG_TEST_SANITIZER", "")
SLOWDOWN = 3 if SANITIZER else 1
# Goes before an uninstrumented program, such as Python, that loads lugger's libraries.
FOREIGN = ["env", f"LD_PRELOAD={SANITIZER}"] if SANITIZER else []


def abi(mpi):
    return "openmpi" if mpi.startswith("ompi") else "mpich"


def built(name):
    """The path of a file in the build tree."""
    path = BUILD / name
    assert path.exists(), f"{path} is not built"
    return path


def need(*programs):
    """Skips the test unless each program, named or given by its path, is installed."""
    for program in programs:
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
            pytest.skip(f"{program} is not installed; tools/packages lists what the tests need")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_mpi(mpi):
    name = mpi.split("+")[0]
    if name in SYSTEM_MPIS:
        need({"ompi": "mpirun.openmpi", "mpich": "mpiexec.mpich"}[name])
    elif not (PEERS / name / "bin/mpiexec").exists():
        pytest.skip(f"{name} is not installed; run tests/rigs/peers {name}")


def wait_until(condition, what, timeout=20):
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"timeout while waiting for {what}")
        time.sleep(0.01)
    return value


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str


class Job:
    """A command in the background. `env` adds to the environment; None removes a variable."""

    def __init__(self, *command, env=None, cwd=None, input=""):
        self.command = [str(word) for word in command]
        merged = {**os.environ, **(env or {})}
        # Files, not pipes: a leftover process must not be able to block the reader.
        self._files = [tempfile.TemporaryFile("a+b", buffering=0) for _ in range(3)]
        self._files[0].write(input.encode())
        self._files[0].seek(0)
        self._earlier = processes.descendants()
        self.process = subprocess.Popen(
            self.command, cwd=cwd, stdin=self._files[0], stdout=self._files[1],
            stderr=self._files[2], env={k: str(v) for k, v in merged.items() if v is not None})
        self.pid = self.process.pid

    def _read(self, stream):
        fd = self._files[stream].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._read(1)

    @property
    def stderr(self):
        return self._read(2)

    def __str__(self):
        return (f"$ {shlex.join(self.command)}\n--- stdout\n{self.stdout[-8000:]}"
                f"--- stderr\n{self.stderr[-8000:]}")

    def pids(self, name=None):
        """The test's live processes that began with or after this job, orphans included."""
        return sorted(pid for pid in processes.descendants() - self._earlier
                      if name in (None, processes.name(pid)))

    def wait_for_output(self, text, count=1, timeout=30):
        def seen():
            ended = self.process.poll() is not None
            if (self.stdout + self.stderr).count(text) >= count:
                return True
            assert not ended, f"ended without printing {text!r}\n{self}"
        wait_until(seen, repr(text), timeout)

    def wait(self, timeout=60, check=True):
        try:
            self.process.wait(timeout * SLOWDOWN)
        except subprocess.TimeoutExpired:
            report = f"timeout\n{self}--- processes\n{processes.describe(self.pids())}"
            self.stop()
            pytest.fail(report, pytrace=False)
        result = Result(self.process.returncode, self.stdout, self.stderr)
        if "Sanitizer:" in result.stderr or ": runtime error: " in result.stderr:
            pytest.fail(f"sanitizer report\n{self}", pytrace=False)
        if check and result.returncode != 0:
            pytest.fail(f"exit status {result.returncode}\n{self}", pytrace=False)
        return result

    def stop(self):
        """Ends the job, gently first, so that a launcher can remove its files."""
        self.process.send_signal(signal.SIGTERM)
        try:
            self.process.wait(3)
        except subprocess.TimeoutExpired:
            pass
        processes.kill(self.pids())
        self.process.wait()


def run(*command, timeout=60, check=True, **options):
    return Job(*command, **options).wait(timeout, check)


def _start_launcher(mpi, hosts, per_host, command, per_engine=None, env=None, **options):
    need_mpi(mpi)
    # The MPI libraries leak, and their frames cannot be told from lugger's.
    env = {"LSAN_OPTIONS": "detect_leaks=0", "LAUNCH_S": 3600, **(env or {})}
    if per_engine:
        env["LUGGER_RANKS_PER_ENGINE"] = per_engine
    return Job(RIGS / "launch", mpi + "+yield", hosts, per_host, *command, env=env, **options)


def start_mpirun(ranks, *command, mpi="ompi", **options):
    """Starts a job on this machine. With `per_engine`, so many ranks act as one node."""
    return _start_launcher(mpi, "local", ranks, command, **options)


def mpirun(ranks, *command, timeout=60, check=True, **options):
    return start_mpirun(ranks, *command, **options).wait(timeout, check)


class Testbed:
    """Private hosts node1 to nodeN in network namespaces. Get one from the `testbed` fixture."""
    __test__ = False

    def __init__(self, hosts, rate=None):
        need_root()
        need("ip", "tc", "nsenter")
        if run("unshare", "--net", "--mount", "true", check=False).returncode != 0:
            pytest.skip("cannot make namespaces")
        self.env = {"TESTBED_STATE": tempfile.mkdtemp(prefix="lugger-testbed-")}
        earlier = processes.descendants()
        run(RIGS / "testbed", "up", hosts, *([rate] if rate else []), env=self.env)
        self.keepers = processes.descendants() - earlier

    def down(self):
        run(RIGS / "testbed", "down", env=self.env)

    def start(self, host, *command, env=None, **options):
        """Starts a command on a host, such as "node2"."""
        return Job(RIGS / "testbed", host, shlex.join(map(str, command)),
                   env={**self.env, **(env or {})}, **options)

    def run(self, host, *command, timeout=60, check=True, **options):
        return self.start(host, *command, **options).wait(timeout, check)

    def start_mpirun(self, hosts, per_host, *command, mpi="ompi", env=None, **options):
        return _start_launcher(mpi, hosts, per_host, command, env={**self.env, **(env or {})},
                               **options)

    def mpirun(self, hosts, per_host, *command, timeout=60, check=True, **options):
        return self.start_mpirun(hosts, per_host, *command, **options).wait(timeout, check)
