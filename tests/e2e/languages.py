"""Builds the programs in tests/languages with the compilers that users have, and reads --stats."""
import functools
import json
import tempfile
from pathlib import Path

from harness import FOREIGN, LUGGER, SOURCE, abi, mpirun, need, run

PROGRAMS = SOURCE / "tests/languages"
_folder = tempfile.TemporaryDirectory(prefix="lugger-languages-")


@functools.cache
def compiled(compiler, source, *flags):
    need(compiler)
    output = Path(tempfile.mkdtemp(dir=_folder.name)) / Path(source).stem
    naming = [f"-out:{output}"] if compiler == "mcs" else ["-o", output]
    run(compiler, PROGRAMS / source, *naming, *flags)
    return output


def ring(mpi="ompi", *flags):
    return compiled("mpicc." + abi(mpi), "ring.c", *flags)


def lugger_run(*flags):
    """The words that go before a program that was built without sanitizers."""
    return [*FOREIGN, LUGGER, "run", *flags]


def run_with_stats(ranks, *command, flags=(), **options):
    """Runs a job under --require, and returns its result and its --stats document."""
    with tempfile.NamedTemporaryFile() as stats:
        result = mpirun(ranks, *lugger_run("--require", "--stats", stats.name, *flags), *command,
                        **options)
        return result, json.loads(Path(stats.name).read_text())
