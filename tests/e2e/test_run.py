"""`lugger run`: what passes through it and what it refuses. No real MPI takes part."""
import json
import os
import signal
import sys

import pytest

from harness import LUGGER, Job, built, run, wait_until
from languages import compiled

# With a report to write, the command stays as the program's parent.
both_ways = pytest.mark.parametrize("flags", [[], ["--stats", os.devnull]], ids=["exec", "parent"])

# Prints each SIGUSR1 and SIGUSR2, and ends at SIGTERM.
SIGNAL_PRINTER = """
import signal
awaited = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
while (number := signal.sigwait(awaited)) != signal.SIGTERM:
    print(number.name, flush=True)
"""


def other_mpi_program():
    library = compiled("cc", "other_mpi.c", "-DLIBRARY", "-shared", "-fPIC")
    return compiled("cc", "other_mpi.c", library)


def state(pid):
    with open(f"/proc/{pid}/stat") as file:
        return file.read().rpartition(")")[2].split()[0]


@both_ways
def test_arguments_streams_and_status_pass_through(flags):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 9'
    result = run(LUGGER, "run", *flags, "sh", "-c", script, "sh", "--help", "", "a b", input="in",
                 check=False)
    assert (result.returncode, result.stdout, result.stderr) == (9, "in[--help][][a b]", "oops\n")


@both_ways
def test_program_inherits_descriptors_and_signal_state_unchanged(flags):
    prepare = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1"]
    for probe in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        assert run(*prepare, LUGGER, "run", *flags, *probe) == run(*prepare, *probe)


@both_ways
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_death_by_a_signal_passes_through(flags, number):
    result = run(LUGGER, "run", *flags, "sh", "-c", f"kill -{number.value} $$", check=False)
    assert result.returncode == -number


@both_ways
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_program_once(flags, send):
    job = Job("setsid", LUGGER, "run", *flags, sys.executable, "-c", SIGNAL_PRINTER)
    job.wait_for_output("ready")
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        send(job.pid, number)
        job.wait_for_output(number.name)
    os.kill(job.pid, signal.SIGTERM)
    assert job.wait().stdout.split() == ["ready", "SIGUSR1", "SIGUSR2"]


def test_killing_the_parent_kills_the_program_and_leaves_no_old_stats(tmp_path):
    stats = tmp_path / "stats.json"
    stats.write_text("from an earlier run")
    job = Job(LUGGER, "run", "--stats", stats, "sh", "-c", "echo ready; exec sleep 60")
    job.wait_for_output("ready")
    os.kill(job.pid, signal.SIGKILL)
    job.wait(check=False)
    wait_until(lambda: not job.pids(), "the program to end", timeout=5)
    assert stats.read_text() == ""


def test_parent_stops_and_continues_with_the_program():
    # The kernel drops SIGTSTP in a process group that has no parent in its session.
    own_group = "import os, sys; os.setpgrp(); os.execv(sys.argv[1], sys.argv[1:])"
    job = Job(sys.executable, "-c", own_group, LUGGER, "run", "--stats", os.devnull,
              sys.executable, "-c", SIGNAL_PRINTER)
    job.wait_for_output("ready")
    os.kill(job.pid, signal.SIGTSTP)
    wait_until(lambda: state(job.pid) == "T", "the parent to stop")
    os.kill(job.pid, signal.SIGCONT)
    os.kill(job.pid, signal.SIGTERM)
    job.wait()


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "name a program"),
    (["mpirun", "./app"], 2, "the launcher comes first"),
    (["/opt/bin/mpiexec.hydra", "./app"], 2, "the launcher comes first"),
    (["--native", "p3p", "true"], 2, "p2p"),
    (["--stats", "missing/stats.json", "true"], 1, "missing/stats.json"),
    (["app"], 127, "write ./app"),
    (["--require", "./missing"], 127, "cannot run ./missing"),
    (["./data"], 126, "Permission denied")])
def test_refusals(tmp_path, words, status, message):
    (tmp_path / "app").touch(0o755)
    (tmp_path / "data").touch(0o644)
    result = run(LUGGER, "run", *words, cwd=tmp_path, check=False)
    assert result.returncode == status
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_preload_needs_only_the_c_library():
    needed = [line for line in run("readelf", "-d", built("lugger-preload.so")).stdout.splitlines()
              if "(NEEDED)" in line]
    assert needed and all("[libc.so" in line or "[ld-linux" in line for line in needed)


def test_require_fails_if_the_program_never_enters_lugger(tmp_path):
    stats = tmp_path / "stats.json"
    result = run(LUGGER, "run", "--require", "--stats", stats, "true", check=False)
    assert result.returncode == 1
    assert "did not call MPI_Init" in result.stderr
    assert json.loads(stats.read_text())["carried"] is False


def test_unknown_mpi_runs_natively_with_one_line(tmp_path):
    stats = tmp_path / "stats.json"
    result = run(LUGGER, "run", "--stats", stats, other_mpi_program())
    assert result.stdout == "12345678\n"
    assert result.stderr.count("\n") == 1
    assert '(Other "MPI" 1.0); running on the native MPI' in result.stderr
    document = json.loads(stats.read_text())
    assert (document["carried"], document["library"]) == (False, 'Other "MPI" 1.0')
    assert run(LUGGER, "run", other_mpi_program(), env={"PMI_RANK": 1}).stderr == ""


def test_require_stops_before_an_unknown_mpi_starts():
    result = run(LUGGER, "run", "--require", other_mpi_program(), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "does not know the ABI" in result.stderr
