"""Checks the models in tests/model with spin, in every order that their steps can take.

Each mutant breaks one rule of the code, and must be caught.
"""
import re
import shutil

import pytest

from harness import SOURCE, need, run

MODELS = sorted((SOURCE / "tests/model").glob("*.pml"))
MUTANTS = [(model, name) for model in MODELS
           for line in re.findall("Mutants: ([A-Z_ ]+)", model.read_text())
           for name in line.split()]


def verify(folder, model, *flags):
    need("spin", "cc")
    shutil.copytree(model.parent, folder, dirs_exist_ok=True)
    run("spin", *flags, "-a", model.name, cwd=folder)
    run("cc", "-w", "-DSAFETY", "-DMEMLIM=2000", "pan.c", "-o", "pan", cwd=folder)
    report = run("./pan", "-n", "-m100000", "-w22", cwd=folder, timeout=120).stdout
    assert "max search depth too small" not in report and "MEMLIM" not in report
    return report


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_the_protocol_holds(tmp_path, model):
    report = verify(tmp_path, model)
    assert "errors: 0" in report and "Search not completed" not in report, report


@pytest.mark.parametrize("model, mutant", MUTANTS, ids=[name for _, name in MUTANTS])
def test_a_broken_protocol_is_caught(tmp_path, model, mutant):
    assert re.search("pan:1: (assertion violated|invalid end state)",
                     verify(tmp_path, model, f"-D{mutant}"))
