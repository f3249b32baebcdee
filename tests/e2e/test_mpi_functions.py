"""Every MPI function that could meet one of lugger's objects is wrapped or known to be safe."""
import re
import shlex

import pytest

from harness import BUILD, PEER_MPIS, PEERS, SOURCE, SYSTEM_MPIS, abi, need_mpi, run

PACKAGES = {"ompi": "ompi-c", "mpich": "mpich"}
OBJECT = re.compile(r"\bMPI_(Comm|Request|Message|Win)\b")
every_mpi = pytest.mark.parametrize("mpi", SYSTEM_MPIS + PEER_MPIS)


def preprocess(text, *flags):
    return run("cc", "-E", "-P", *flags, "-", input=text).stdout


def prototypes(mpi):
    """Each function of the MPI's header, without its prefix, and its result and parameters."""
    need_mpi(mpi)
    if mpi in PACKAGES:
        flags = shlex.split(run("pkg-config", "--cflags", PACKAGES[mpi]).stdout)
    elif (PEERS / mpi / "include/mpi.h").exists():
        flags = [f"-I{PEERS / mpi}/include"]
    else:
        pytest.skip(f"{mpi} comes without a header")
    text = re.sub(r"\btypedef\b[^;]*;", "", preprocess("#include <mpi.h>", *flags))
    found = re.findall(r"(\w+)\s+MPI_(\w+)\s*\(([^;]*);", text)
    return {name: f"{result} {parameters}" for result, name, parameters in found}


def wrapped(mpi):
    text = f"""#include "client/mpi/functions.h"
               #define X(name) name
               #define M(name) {"name" if abi(mpi) == "mpich" else ""}
               LG_MPI_FUNCTIONS_BY_ABI(X, M)"""
    return set(preprocess(text, f"-I{SOURCE}").split())


def safe():
    names = re.sub("#.*", "", (SOURCE / "tests/mpi/safe_functions.txt").read_text()).split()
    return {name + suffix for name in names for suffix in ("", "_c")}


@every_mpi
def test_each_function_in_mpi_h_is_wrapped_or_listed_as_safe(mpi):
    risky = {name for name, types in prototypes(mpi).items() if OBJECT.search(types)}
    assert {"Send", "Wait", "Mrecv", "Put", "Comm_rank"} <= risky
    assert sorted(risky - wrapped(mpi) - safe()) == []


def test_no_function_is_in_both_lists():
    assert sorted(wrapped("mpich") & safe()) == []


@every_mpi
def test_the_library_has_every_symbol_that_its_layer_needs(mpi):
    """Or the layer would not load, and the job would run natively."""
    need_mpi(mpi)
    if mpi in PACKAGES:
        name = {"ompi": "libmpi.so.40", "mpich": "libmpich.so.12"}[mpi]
        library = run("cc", f"-print-file-name={name}").stdout.strip()
    else:
        library = PEERS / mpi / "lib/libmpi.so"

    def symbols(which, path):
        listing = run("nm", "-D", which, path).stdout
        return set(re.findall(r" (P?MPI\w+|ompi_\w+|OMPI_\w+)", listing))

    needed = symbols("--undefined-only", BUILD / f"lugger-mpi-{abi(mpi)}.so")
    assert "PMPI_Comm_rank" in needed
    assert sorted(needed - symbols("--defined-only", library)) == []
