"""What liblugger shows to the programs that link it."""
import re

import pytest

from harness import SOURCE, built, need, run

HEADER = SOURCE / "include/lugger.h"


def test_the_library_exports_exactly_the_header_with_versions():
    code = run("cc", "-E", "-P", HEADER).stdout
    declared = set(re.findall(r"\b(lugger_\w+)\(", code))
    symbols = re.findall(r"(?m)^\S+ [^A] (\S+)$",
                         run("nm", "-D", "--defined-only", built("liblugger.so")).stdout)
    assert "lugger_init" in declared
    assert {symbol.partition("@")[0] for symbol in symbols} == declared
    assert [symbol for symbol in symbols if not re.search(r"@@LUGGER_[\d.]+$", symbol)] == []


def test_the_library_has_a_versioned_name_and_needs_only_libc():
    dynamic = run("readelf", "-d", built("liblugger.so"), env={"LC_ALL": "C"}).stdout
    assert re.search(r"soname: \[liblugger\.so\.\d+\]", dynamic)
    needed = set(re.findall(r"Shared library: \[(\w+)", dynamic))
    assert needed <= {"libc", "libm", "libdl", "libpthread", "ld"}


@pytest.mark.parametrize("compiler, language, standard", [
    ("cc", "c", "c99"), ("cc", "c", "c23"), ("c++", "c++", "c++11"), ("c++", "c++", "c++23")])
def test_the_header_stands_alone(compiler, language, standard):
    """Users' programs choose their own standard."""
    need(compiler)
    run(compiler, "-x", language, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror",
        "-fsyntax-only", HEADER)
