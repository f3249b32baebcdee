"""luggerd.conf, luggerd's command line, and the page that lists the settings."""
import re

import pytest

from harness import LUGGER, SOURCE, run
from jobs import LUGGERD

BAD_CONFIG = 78


def check(tmp_path, content):
    path = tmp_path / "luggerd.conf"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return run(LUGGERD, "--check-config", path, check=False)


def given(result):
    assert result.returncode == 0, result.stderr
    return [line for line in result.stdout.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("content", [
    "provider = tcp\nmemory-budget = 1536M\n",
    "\ufeff# From Windows\r\n\r\nprovider=tcp\r\nmemory-budget=1536M",
    "[luggerd]\n  PROVIDER: tcp  # not verbs\n\tMemory_Budget = 1.5 GiB ; for now\n",
    "provider = \"tcp\"\nmemory-budget\u00a0=\u00a0'1536M'\ninterface =\n",
    f"# {'long ' * 100}\nprovider = tcp\n; {'long ' * 100}\nmemory-budget = 1610612736\n",
])
def test_a_file_is_read_as_people_write_it(tmp_path, content):
    assert given(check(tmp_path, content)) == ["provider = tcp", "memory-budget = 1536M"]


def test_a_semicolon_may_be_part_of_a_provider(tmp_path):
    assert given(check(tmp_path, "provider = verbs;ofi_rxm")) == ["provider = verbs;ofi_rxm"]


@pytest.mark.parametrize("content, message", [
    ("\n\nreserved-cpu = 0", ":3: 'reserved-cpu' is no setting here; did you mean 'reserved-cpus'"),
    ("stats = /etc/passwd", ":1: 'stats' is no setting here"),
    ("ports = 1-2\nports 50000\nports = x", ":2: write NAME = VALUE"),
    ("ports = x\nports 50000", ":1: ports: 'x' is not a range of ports"),
    ("ports = 1-2\n\nPORTS = 3-4", ":3: ports is already set on line 1; remove one"),
    ("reserved-cpus = 0,1023", ":1: reserved-cpus: this node has no CPU 1023; choose among 0-"),
    ("memory-per-user = 512", ":1: memory-per-user: 512 bytes are less than 1M; add a unit"),
    ("peer-timeout = 0", ":1: peer-timeout: '0' is not a time above zero; write one like"),
    ("[limits]\nengines-per-user = 1", ":2: there is no section [limits]"),
    ("interface = " + "x" * 300, ":1: the line is longer than 199 characters"),
    ("# Old\rprovider = tcp\r", ":1: a line ends in a bare carriage return"),
    ("provider = tcp".encode("utf-16"), ":1: the line holds a zero byte; save the file as UTF-8"),
])
def test_a_mistake_is_named_with_its_line_and_remedy(tmp_path, content, message):
    result = check(tmp_path, content)
    assert (result.returncode, result.stdout) == (BAD_CONFIG, "")
    assert f"{tmp_path}/luggerd.conf{message}" in result.stderr


def test_a_named_file_must_be_readable(tmp_path):
    for path, cause in (tmp_path / "none", "No such file"), (tmp_path, "Is a directory"):
        result = run(LUGGERD, "--check-config", "--config", path, check=False)
        assert result.returncode == BAD_CONFIG and f"cannot read {path}: {cause}" in result.stderr


def test_the_service_does_not_start_on_a_bad_file(tmp_path):
    (tmp_path / "conf").write_text("ports = many")
    result = run(LUGGERD, "-c", tmp_path / "conf", "-s", tmp_path / "socket", check=False)
    assert result.returncode == BAD_CONFIG and "conf:1: ports" in result.stderr
    assert not (tmp_path / "socket").exists()


@pytest.mark.parametrize("word", ["--frobnicate", "start"])
def test_a_bad_argument_points_to_the_help(word):
    result = run(LUGGERD, word, check=False)
    assert result.returncode == 2 and word in result.stderr and "luggerd --help" in result.stderr


def config_keys(tmp_path):
    return set(re.findall(r"^#([a-z-]+) =", check(tmp_path, "").stdout, re.M))


def test_the_sample_sets_nothing_and_has_a_valid_example_of_every_key(tmp_path):
    sample = (SOURCE / "systemd/luggerd.conf").read_text()
    assert given(check(tmp_path, sample)) == []
    examples = re.sub(r"^#(?=[a-z])", "", sample, flags=re.M).replace("= 63", "= 0")
    assert {line.split()[0] for line in given(check(tmp_path, examples))} == config_keys(tmp_path)


def test_the_page_of_settings_agrees_with_the_programs(tmp_path):
    rows = re.findall(r"^\| `([a-z-]+)[ A-Z-]*` \| ([a-z, ]+) \|[^|]*\| (.*) \|$",
                      (SOURCE / "docs/settings.md").read_text(), re.M)

    def listed(*places):
        return {name for name, where, _ in rows if set(places) & set(where.split(", "))}

    def flags(command):
        text = run(LUGGER, command, "--help").stdout.partition("\nSettings")[2]
        return set(re.findall(r"^  (?:-.,|   ) --([a-z-]+)", text, re.M)), " ".join(text.split())

    run_flags, run_help = flags("run")
    assert listed("config") == config_keys(tmp_path)
    assert listed("job") == flags("doctor")[0]
    assert listed("job", "run") == run_flags
    for name, _, meaning in rows:
        assert name not in run_flags or meaning in run_help
