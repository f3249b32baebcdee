"""Real programs from Debian, with the decks in decks/ and their right answers."""
import math
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cluster import SOURCE, Cluster, Contender


def prepare_gromacs(folder: Path) -> None:
    for step in ("solvate -cs spc216 -box 3.72412 -o box.gro",
                 "grompp -f water-box.mdp -c box.gro"):
        subprocess.run(["gmx", *step.split(), "-p", "water-box.top"], cwd=folder, check=True,
                       capture_output=True)


def prepare_hpcc(folder: Path) -> None:
    text = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    for key, value in (("Ns", 2000), ("Ps", 1), ("Qs", 2)):
        text = re.sub(rf"(?m)^\d+(?= +{key}$)", str(value), text)
    (folder / "hpccinf.txt").write_text(text)


@dataclass(frozen=True)
class Application:
    packages: str
    command: str
    answer: str  # A pattern whose group is the result.
    right: float
    tolerance: float
    report: str = ""  # The file that holds the result, if not the standard output.
    prepare: Callable[[Path], None] | None = None


APPLICATIONS = {
    "nwchem-dft": Application("nwchem-openmpi", "nwchem.openmpi water3-dft.nw",
                              r"Total DFT energy =\s+(\S+)", -229.39582208, 1e-7),
    "nwchem-ccsdt": Application("nwchem-openmpi", "nwchem.openmpi water-ccsdt.nw",
                                r"Total CCSD\(T\) energy:\s+(\S+)", -76.33219375, 1e-7),
    "lammps": Application("lammps", "lmp -log none -in charged-melt.lmp",
                          r"\n +200 +\S+ +\S+ +(\S+)", -3.3918835, 1e-6),
    "gromacs": Application("gromacs", "gmx_mpi mdrun -ntomp 1 -notunepme -dlb no -pin off",
                           r"\n +Total Energy.*\n *(\S+)", -64248, 25, "md.log",
                           prepare_gromacs),
    "espresso": Application("quantum-espresso quantum-espresso-data", "pw.x -in silicon.pwi",
                            r"\n! +total energy += +(\S+)", -15.85337685, 1e-7),
    "hpcc": Application("hpcc", "hpcc", r"(?s)\A(?!.*FAILED).*\nSuccess=(\d)", 1, 0, "hpccoutf.txt",
                        prepare_hpcc),
}


def seconds(hosts: Cluster, contender: Contender, name: str) -> float:
    """The whole job's time, or infinity if it fails or gives a wrong answer."""
    application = APPLICATIONS[name]
    command = application.command.split()
    if not shutil.which(command[0]):
        print(f"# {name} needs the packages {application.packages}", file=sys.stderr)
        return math.inf
    with tempfile.TemporaryDirectory(prefix="lugger-deck-") as place:
        folder = Path(shutil.copytree(SOURCE / "benchmarks/decks", Path(place) / name))
        if application.prepare:
            application.prepare(folder)
        start = time.monotonic()
        succeeded, output = hosts.run(contender, command, timeout_s=180, cwd=folder)
        elapsed = time.monotonic() - start
        if not succeeded:
            return math.inf
        if application.report:
            output = (folder / application.report).read_text()
    answers = [float(text) for text in re.findall(application.answer, output)]
    if answers and all(abs(each - application.right) <= application.tolerance for each in answers):
        return elapsed
    print(f"# {name} gives {answers} under {contender}, not {application.right}", file=sys.stderr)
    return math.inf
