"""Runs the libFuzzer targets in tests/fuzz under ASan and UBSan, briefly and from a fixed seed.

With LG_TEST_FUZZ_S=600 in the environment, each runs for that long from a random seed instead.
"""
import json
import os
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, SOURCE, need, run

CLANG = "clang-22"
SECONDS = int(os.environ.get("LG_TEST_FUZZ_S", 0))
FLAGS = ["-std=gnu23", "-D_GNU_SOURCE", '-DLG_VERSION="0"', "-gline-tables-only", "-w",
         f"-I{SOURCE}", f"-I{SOURCE}/include", "-fno-sanitize-recover=all"]
RUNS = {"frames": 4000, "records": 4000, "requests": 800}
TYPES = range(1, 12)


def record(kind, op, sender, addressee, body):
    return struct.pack("IBBHII", 16 + len(body), kind, op, 2, addressee, sender) + body


def records(sender, addressee):
    """Lists of records: of each type and operation, and a message in two pieces."""
    offer = record(2, 1, sender, addressee, struct.pack("QiiQQ", 0, sender, 0, 7, 48) + b"a" * 16)
    piece = record(3, 0, sender, addressee, struct.pack("QQ", 7, 16) + b"b" * 32)
    return [[offer, piece], *([record(kind, op, sender, addressee, bytes(length))]
                              for kind in TYPES for op in range(8) for length in (8, 112))]


def frame(mode, body):
    return struct.pack("<BH", mode, len(body)) + body


SEEDS = {
    "frames": [*(frame(0, b"".join(parts)) for parts in records(2, 0)),
               frame(1, records(2, 0)[0][1]) + frame(0, records(2, 0)[0][0]),
               *(frame(mode, struct.pack("HHI16x4I", 1, 1, 1, 0, 0, 1, 0)) for mode in (2, 3))],
    "records": [bytes([ring]) + b"".join(part.ljust(64, b"\0") for part in parts)
                for ring, sender, addressee in [(0, 0, 0), (0, 0, 2), (1, 2, 0)]
                for parts in records(sender, addressee)],
    "requests": [struct.pack("IIQ32s", 0x5347474C, 1, 1 << 20, b"0/1"), b"tcp",
                 b"provider=tcp\nports=1-2\nengine-cpus=1,3-4\nmemory-budget=1.5G\n"
                 b"peer-timeout=2min\nshort-slice=no\ncopy=auto\n"],
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The core and the engine, instrumented."""
    need(CLANG)
    folder = tmp_path_factory.mktemp("objects")
    sources = [BUILD / entry["file"] for entry in
               json.loads((BUILD / "compile_commands.json").read_text())
               if re.search(r"^core/libcore\.a|/libengine\.a|ledger", entry["output"])
               and not entry["file"].endswith("/reduce.c")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda source: run(
            CLANG, *FLAGS, "-fsanitize=fuzzer-no-link,address,undefined", "-c", source, "-o",
            folder / f"{source.parent.name}-{source.stem}.o", timeout=120),
            [*sources, SOURCE / "tests/fuzz/bench.c"]))
    # The reduction kernels parse nothing, and take long to instrument.
    run(CLANG, *FLAGS, "-c", SOURCE / "core/reduce.c", "-o", folder / "reduce.o")
    run("ar", "rc", folder / "all.a", *folder.glob("*.o"))
    return folder / "all.a"


@pytest.mark.parametrize("target", SEEDS)
def test_no_input_crashes_or_hangs_the_parser(target, archive, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[target]):
        (corpus / str(number)).write_bytes(seed)
    run(CLANG, *FLAGS, "-fsanitize=fuzzer,address,undefined", SOURCE / f"tests/fuzz/{target}.c",
        archive, "-o", tmp_path / target)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={RUNS[target]}"]
    log = run(tmp_path / target, *length, "-timeout=20", "-max_len=10000", corpus, cwd=tmp_path,
              timeout=SECONDS + 120).stderr
    print(log[-300:])
    assert int(re.search(r"DONE +cov: (\d+)", log)[1]) > 200, "the seeds are refused"
