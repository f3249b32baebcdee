"""Real programs from Debian, with the decks in decks/ and their right answers."""
import math
import os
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


CAVITY = "/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity"
os.environ.setdefault("WM_PROJECT_DIR", "/usr/share/openfoam")  # OpenFOAM starts only with this.


def run_steps(folder: Path, *steps: str) -> None:
    for step in steps:
        subprocess.run(step.split(), cwd=folder, check=True, capture_output=True)


def edit(path: Path, changes: dict[str, object]) -> None:
    """Replaces what each pattern matches."""
    text = path.read_text()
    for pattern, value in changes.items():
        text = re.sub(pattern, str(value), text, flags=re.MULTILINE)
    path.write_text(text)


def grid(ranks: int) -> tuple[int, int]:
    rows = max(each for each in range(1, math.isqrt(ranks) + 1) if ranks % each == 0)
    return rows, ranks // rows


def prepare_gromacs(folder: Path, _ranks: int) -> None:
    run_steps(folder, "gmx solvate -cs spc216 -box 3.72412 -o box.gro -p water-box.top",
              "gmx grompp -f water-box.mdp -c box.gro -p water-box.top")


def prepare_hpcc(folder: Path, ranks: int) -> None:
    rows, columns = grid(ranks)
    shutil.copy("/usr/share/doc/hpcc/examples/_hpccinf.txt", folder / "hpccinf.txt")
    edit(folder / "hpccinf.txt",
         {r"^\d+(?= +Ns$)": 2000, r"^\d+(?= +Ps$)": rows, r"^\d+(?= +Qs$)": columns})


def prepare_openfoam(folder: Path, ranks: int) -> None:
    """The lid-driven cavity of the tutorials, with 100 by 100 cells, for 30 steps."""
    rows, columns = grid(ranks)
    shutil.copytree(CAVITY, folder, dirs_exist_ok=True)
    edit(folder / "system/blockMeshDict", {r"\(20 20 1\)": "(100 100 1)"})
    edit(folder / "system/controlDict",
         {"^deltaT.*": "deltaT 0.001;", "^endTime.*": "endTime 0.03;",
          "^writeInterval.*": "writeInterval 30;"})
    (folder / "system/decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        f"numberOfSubdomains {ranks}; method simple; coeffs {{ n ({rows} {columns} 1); }}\n")
    run_steps(folder, "blockMesh", "decomposePar")


@dataclass(frozen=True)
class Application:
    packages: str
    command: str
    answer: str  # A pattern whose group is the result.
    right: float
    tolerance: float
    report: str = ""  # The file that holds the result, if not the standard output.
    prepare: Callable[[Path, int], None] | None = None  # Given the folder and the job's size.


APPLICATIONS = {
    "nwchem-dft": Application("nwchem-openmpi", "nwchem.openmpi water3-dft.nw",
                              r"Total DFT energy =\s+(\S+)", -229.39582208, 1e-7),
    "nwchem-ccsdt": Application("nwchem-openmpi", "nwchem.openmpi water-ccsdt.nw",
                                r"Total CCSD\(T\) energy:\s+(\S+)", -76.33219375, 1e-7),
    "nwchem-mp2": Application("nwchem-openmpi", "nwchem.openmpi water-mp2.nw",
                              r"(?s)\A.*Total MP2 energy +(\S+)", -76.23098937, 1e-7),
    "nwchem-tce": Application("nwchem-openmpi", "nwchem.openmpi water-tce.nw",
                              r"CCSD total energy / hartree += +(\S+)", -76.23805018, 1e-7),
    "openfoam": Application("openfoam openfoam-examples", "icoFoam -parallel",
                            r"(?s)\A.*Courant Number mean: (\S+)", 0.206136, 1e-5, "",
                            prepare_openfoam),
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
            application.prepare(folder, hosts.shape.hosts * hosts.shape.per_host)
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
