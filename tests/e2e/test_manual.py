"""The bash completion and the manual pages, which both come from --help."""
import os
import re
import shlex
from pathlib import Path

import pytest

from harness import BUILD, LUGGER, SOURCE, built, need, run

FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")


def help_text(*command):
    return run(LUGGER, *command, "--help").stdout


def commands():
    return re.findall(r"(?m)^  (\w+)", help_text().partition("Commands:")[2])


def flags(command):
    return set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", help_text(command)))


def complete(line, cwd=None):
    if not FRAMEWORK.exists():
        pytest.skip("bash-completion is not installed")
    words = shlex.join(re.findall(r"=|[^= ]+", line) + [""] * line.endswith(" "))
    script = f"""source {FRAMEWORK}; source "$1"
        COMP_LINE=$2 COMP_POINT=${{#2}} COMP_WORDS=({words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _lugger lugger; echo "${{COMPREPLY[*]}}" """
    return set(run("bash", "-c", script, "-", SOURCE / "packaging/lugger.bash", line, cwd=cwd,
                   env={"PATH": f"{BUILD}:{os.environ['PATH']}"}).stdout.split())


def test_each_command_and_flag_completes():
    assert complete("lugger ") == {*commands(), "--help", "--version"}
    for command in commands():
        assert complete(f"lugger {command} --") == flags(command)


@pytest.mark.parametrize("line, offered", [
    ("lugger ru", {"run"}),
    ("lugger run --require --stats=sa", {"saved.json"}),
    ("lugger run --stats sa", {"saved.json"}),
    ("lugger run -p ps", {"psm2", "psm3"}),
    ("lugger run --memory-budget ", set()),
    ("lugger run --stats x --requ", {"--require"}),
    ("lugger run --stats x --require printen", {"printenv"}),
    ("lugger run --stats=x printen", {"printenv"}),
    ("lugger bench -- printen", {"printenv"}),
])
def test_values_and_programs_complete(tmp_path, line, offered):
    (tmp_path / "saved.json").touch()
    assert complete(line, tmp_path) == offered


def rendered(page):
    need("man", "scdoc")
    result = run("man", "--warnings", "--no-hyphenation", "-l", built(f"packaging/{page}"),
                 env={"MANWIDTH": 200, "LC_ALL": "C"})
    assert result.stderr == ""
    return result.stdout


def test_the_commands_page_has_each_command_and_flag():
    page = rendered("lugger.1")
    for command in commands():
        assert f"\n   lugger {command} " in page
        assert flags(command) - {"--help"} <= set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", page))


def test_the_commands_page_keeps_values_beside_their_flag_and_one_full_stop():
    page = rendered("lugger.1")
    assert "--compare A B\n" in page
    assert not re.search(r"[a-zI]\.\.\s", page)


def test_the_daemons_page_has_each_flag():
    usage = run(built("luggerd"), "--help").stdout
    assert set(re.findall(r"--[a-z-]+", usage)) - {"--help", "--version"} <= set(
        re.findall(r"--[a-z-]+", rendered("luggerd.8")))


@pytest.mark.parametrize("page, line", [("lugger.3", "int32_t lugger_init(lugger_t **job);"),
                                        ("luggerd.conf.5", "#reserved-cpus = ")])
def test_a_page_includes_its_source(page, line):
    assert line in rendered(page)
