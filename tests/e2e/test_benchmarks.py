"""The benchmarks run, and their contenders agree on the data. Their times prove nothing here."""
import json

import pytest

from harness import BUILD, SOURCE, need, need_mpi, need_root, run


def measure(folder, script, *arguments):
    need_root()
    need_mpi("ompi")
    if not (BUILD / "benchmarks/workloads-api").exists():
        pytest.skip("the benchmarks are not built; configure with -Dtests=enabled")
    result = run(SOURCE / "benchmarks" / script, "-C", BUILD, "-n", 1, "--json", folder / "out",
                 *arguments, env={"LG_TEST_BUILD": BUILD}, check=False, timeout=120)
    assert (folder / "out").exists(), result.stderr
    return json.loads((folder / "out").read_text())[script]


def test_memory_stays_within_its_targets(tmp_path):
    rows = measure(tmp_path, "targets", "--api", "memory")
    assert {row["row"]: row["verdict"] for row in rows} == {"memory-engine": "met",
                                                            "memory-rank": "met"}


@pytest.mark.parametrize("binding, cases", [
    ("c", ["swap:1000:strided", "ialltoallv:104", "get_accumulate:8"]),
    ("api", ["unexpected:100", "iallgather:104:cold", "get:8"]),
    ("fortran", ["allreduce:104"]),
    ("python", ["pickled:104"]),
])
def test_the_sweep_gets_the_native_data(tmp_path, binding, cases):
    need("gfortran")
    rows = measure(tmp_path, "sweep", "-s", "2x1", "--peers", "ompi", "-b", binding, *cases)
    assert {row["case"] for row in rows} == set(cases)
    assert all(row["verdict"] in ("", "SLOW") and row["peer_s"] for row in rows), rows
