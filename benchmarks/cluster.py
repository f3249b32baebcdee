"""Runs one program under each contender on a private testbed."""
import argparse
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
RIGS = SOURCE / "tests/rigs"
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/lugger-peers"))
PEER_MPIS = ("ompi", "ompi5", "mpich5", "mvapich", "impi")


@dataclass(frozen=True)
class Shape:
    """HOSTSxRANKS, and optionally @RATE for each uplink."""
    hosts: int
    per_host: int
    rate: str = ""

    @staticmethod
    def parse(text: str) -> "Shape":
        size, _, rate = text.partition("@")
        hosts, per_host = size.split("x")
        return Shape(int(hosts), int(per_host), rate)

    def __str__(self) -> str:
        return f"{self.hosts}x{self.per_host}" + (self.rate and "@" + self.rate)

    @property
    def crowded(self) -> bool:
        """Whether ranks share cores, so that a native MPI must yield."""
        return self.hosts > 1 and (self.per_host > 1 or self.hosts > len(os.sched_getaffinity(0)))


@dataclass(frozen=True)
class Contender:
    """An MPI with its modes, as tests/rigs/launch names them, alone or under lugger."""
    mpi: str
    lugger: bool = False

    @property
    def name(self) -> str:
        return self.mpi.split("+")[0]

    @property
    def abi(self) -> str:
        return "openmpi" if self.mpi.startswith("ompi") else "mpich"

    @property
    def installed(self) -> bool:
        system = {"ompi": "mpirun.openmpi", "mpich": "mpiexec.mpich"}.get(self.name)
        return bool(shutil.which(system or PEERS / self.name / "bin/mpiexec"))

    def fitted(self, shape: Shape) -> "Contender":
        if shape.crowded and "+yield" not in self.mpi:
            return Contender(self.mpi + "+yield", self.lugger)
        return self

    def __str__(self) -> str:
        return "lugger" if self.lugger else self.mpi


class Cluster:
    def __init__(self, shape: Shape, build: Path, state: Path) -> None:
        self.shape, self.build = shape, build
        self.env = {**os.environ, "TESTBED_STATE": str(state), "OMP_NUM_THREADS": "1"}
        if shape.hosts == 1:
            self.env["TESTBED_CPUS"] = ",".join(map(str, os.sched_getaffinity(0)))

    def program(self, name: str, contender: Contender) -> str:
        return str(self.build / "benchmarks" / f"{name}-{contender.abi}")

    def run(self, contender: Contender, command: Sequence[str], timeout_s: int = 40,
            cwd: Path | None = None, wrap: bool = True) -> tuple[bool, str]:
        """Whether the job succeeded, and its output. A failure is also told on stderr."""
        prefix = [str(self.build / "lugger"), "run", "--require"] * (contender.lugger and wrap)
        result = subprocess.run(
            [str(RIGS / "launch"), contender.mpi, str(self.shape.hosts), str(self.shape.per_host),
             *prefix, *command], env={**self.env, "LAUNCH_S": str(timeout_s)}, cwd=cwd,
            capture_output=True, text=True, errors="replace", check=False)
        if result.returncode != 0:
            cause = "timeout" if result.returncode == 124 else next(
                (line for line in result.stderr.splitlines() if line.strip("-= ")), "no message")
            print(f"# {contender} fails on {self.shape}, {Path(command[0]).name} "
                  f"{' '.join(command[1:2])}: {cause}", file=sys.stderr)
        return result.returncode == 0, result.stdout


@contextlib.contextmanager
def cluster(shape: Shape, build: Path) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="lugger-testbed-") as folder:
        made = Cluster(shape, build, Path(folder) / "state")
        try:
            subprocess.run([RIGS / "testbed", "up", str(shape.hosts), shape.rate], env=made.env,
                           check=True)
            yield made
        finally:
            subprocess.run([RIGS / "testbed", "down"], env=made.env, check=False)


def words(text: str) -> list[str]:
    return text.split(",")


def installed(names: Sequence[str]) -> list[Contender]:
    peers = [Contender(name) for name in dict.fromkeys(names)]
    for name in dict.fromkeys(peer.name for peer in peers if not peer.installed):
        print(f"# {name} is not installed, so it does not compete; see tests/rigs/peers",
              file=sys.stderr)
    return [peer for peer in peers if peer.installed]


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-C", dest="build", type=lambda text: Path(text).resolve(),
                        default=SOURCE / "build", help="the build folder (build)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    return parser


def prepare(build: Path) -> None:
    """Ends the program unless it can measure, and lets SIGTERM take the testbed down."""
    if os.geteuid() != 0:
        sys.exit("the testbed needs root; `lugger bench` measures without it")
    if not (build / "lugger").exists():
        sys.exit(f"{build} has no lugger; run `meson setup {build} && meson compile -C {build}`")
    if not os.environ.get("LG_TEST_BUILD"):  # Tests run side by side, on a finished build.
        made = subprocess.run(["ninja", "-C", build, "benchmarks"], capture_output=True, text=True)
        if made.returncode != 0:
            sys.exit(made.stdout + made.stderr)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
