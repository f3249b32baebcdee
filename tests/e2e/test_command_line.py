"""What holds for every subcommand of `lugger`: its help, and its answer to a mistyped word."""
import re
import shlex

import pytest

from harness import LUGGER, run

COMMANDS = re.findall(r"^  (\w+)  +[A-Z]", run(LUGGER, "--help").stdout, re.M)


def refusal(*words, **options):
    result = run(LUGGER, *words, check=False, **options)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def test_the_overview_lists_the_commands():
    assert {"run", "bench", "pingpong"} <= set(COMMANDS)
    assert "Commands:" in refusal()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_whose_flags_exist(command):
    text = run(LUGGER, command, "--help").stdout
    assert run(LUGGER, "help", command).stdout == text
    assert max(map(len, text.splitlines())) <= 100
    example = shlex.split(re.search(r"^Example:\n  (.*)", text, re.M)[1])
    for word in example[example.index(command) + 1:]:
        if word == "--" or word.startswith("./"):
            break
        if word.startswith("-"):
            assert re.search(rf"^ +(-\w, )?{word}\b", text, re.M), word


@pytest.mark.parametrize("command", COMMANDS)
def test_a_mistyped_command_gets_the_nearest(command):
    swapped = command[0] + command[2] + command[1] + command[3:]
    assert f"did you mean 'lugger {command}'?" in refusal(swapped)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_mistyped_flag_gets_the_nearest(command):
    flags = re.findall(r"^ +(?:-\w, )?--([\w-]+)", run(LUGGER, command, "--help").stdout, re.M)
    assert "help" in flags
    for flag in flags:
        assert f"did you mean --{flag}?" in refusal(command, f"--{flag[0]}{flag}")


def test_a_word_that_is_near_nothing_points_to_the_help():
    assert "see 'lugger --help'" in refusal("xylophone")
    assert "see 'lugger bench --help'" in refusal("bench", "--xylophone")
    assert "did you mean 'lugger run ./app'?" in refusal("./app")


def test_a_mistyped_variable_gets_the_nearest():
    said = run(LUGGER, "run", "true", env={"LUGGER_PROVDER": "tcp"}).stderr
    assert "LUGGER_PROVDER" in said and "LUGGER_PROVIDER" in said


@pytest.mark.parametrize("words, message", [
    ("pingpong -m 8-64", "is not MAX or MIN:MAX"),
    ("pingpong -m :", "is not MAX or MIN:MAX"),
    ("pingpong -m -1", "is not MAX or MIN:MAX"),
    ("pingpong -m 64:8", "larger size first"),
    ("pingpong -m 65G", "the largest size is 64G"),
    ("pingpong -i 0", "--iterations: '0' is not a whole number from 1"),
    ("pingpong -x many", "--warmup: 'many'"),
    ("pingpong -W 4097", "from 1 to 4096"),
    ("pingpong --time soon", "--time: 'soon'"),
    ("pingpong --path shm", "not one of fabric,daemon"),
    ("pingpong --all-pairs --path fabric", "goes through the daemon"),
    ("pingpong -m", "--message-size needs a value"),
    ("pingpong --json=yes", "--json takes no value"),
    ("pingpong 8", "unexpected '8'"),
    ("bench -m 2G", "the largest size is 1G"),
    ("bench --rounds 51", "from 1 to 50"),
    ("bench --only speed", "not one of latency,rate"),
    ("bench --contenders none", "leaves nothing to measure"),
    ("bench --mpi lam", "not one of openmpi,mpich"),
    ("bench --html --json", "--html needs a value"),
    ("bench --json --csv", "only one format fits"),
    ("bench --compare a.json", "--compare needs two values"),
    ("bench --compare a.json --csv", "--compare needs two values"),
    ("bench --compare a b --from c", "either --from or --compare"),
    ("bench --from a.json -i 5", "--iterations does not apply to saved reports"),
    ("bench --from a.json -- mpirun", "need no launcher"),
])
def test_bad_flags_are_refused_before_anything_starts(words, message):
    assert message in refusal(*words.split())
