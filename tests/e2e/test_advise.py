"""`lugger advise` on programs whose advice is known. Slack comes from sleeping, and the bounds on
it are ones that a busy machine cannot break."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from browser import evaluate
from harness import (FOREIGN, LUGGER, PEER_MPIS, PYTHON, SOURCE, SYSTEM_MPIS, abi, built,
                     mpirun, need, need_root, run, start_mpirun, wait_until)

PROGRAMS = SOURCE / "tests/advise"
WORK_S = 0.008
SANITIZED = ("every_call", "undisturbed", "page_renders", "own_line", "exit_status")


def program(name, mpi="ompi"):
    return built(f"tests/advise/{name}-{abi(mpi)}")


def line(mark, source="patterns.c"):
    """The label of the line that has the comment @mark."""
    lines = (PROGRAMS / source).read_text().splitlines()
    found, = (i for i, text in enumerate(lines, 1) if re.search(rf"@{mark}\b", text))
    return f"{source}:{found}"


def advise(*command, ranks=2, mpi="ompi", flags=(), before=(), **options):
    result = mpirun(ranks, *before, LUGGER, "advise", "--json", *flags, *command, mpi=mpi,
                    **options)
    return json.loads(result.stdout)


def with_slack(report):
    problem = report["ranks"][0]["slack_problem"]
    if problem:
        pytest.skip(problem)
    return report


def pattern(name, *arguments, mpi="ompi", **options):
    return with_slack(advise(program("patterns", mpi), name, *arguments, mpi=mpi, **options))


def site(report, mark, source="patterns.c"):
    found, = (each for each in report["sites"] if each["source"]["label"] == line(mark, source))
    return found


def assert_slack(slack, mark, source="patterns.c"):
    assert slack["source"]["label"] == line(mark, source)
    assert slack["slack_s"] > WORK_S / 4


def assert_no_advice(report):
    assert "overlap" not in [each["verdict"] for each in report["sites"]], report["sites"]
    assert report["saving_s"] == report["run_saving_s"]


@pytest.mark.parametrize("mpi", SYSTEM_MPIS + PEER_MPIS)
def test_a_late_use_is_found_with_its_line(mpi):
    report = pattern("late_use", 8, mpi=mpi)
    found = report["sites"][0]
    assert (report["format"], report["format_version"]) == ("lugger-advise", 1)
    assert (found["call"], found["source"]["label"]) == ("MPI_Sendrecv", line("exchange"))
    assert found["source"]["function"] == "exchange"
    assert (found["ranks"], found["calls"], found["bytes"]) == (2, 16, 16 * 8 * 2**20)
    assert found["transfer_s"] + found["late_partner_s"] == pytest.approx(found["blocked_s"])
    assert_slack(found["receive_buffer"]["after"], "use")
    assert found["receive_buffer"]["after"]["called_from"] == line("late_use")
    assert_slack(found["send_buffer"]["after"], "fill")
    assert found["verdict"] == "overlap"
    assert 0 < found["saving_s"] <= found["most_blocked_s"]
    assert (f"Start it here with MPI_Irecv and MPI_Isend and wait before {line('late_use')} to save"
            in "".join(found["advice"]))


def test_a_call_that_is_made_once_has_both_buffers_watched():
    found = site(pattern("late_use", 1), "exchange")
    assert_slack(found["receive_buffer"]["after"], "use")
    assert found["send_buffer"]["after"]["bounded_by"] == "end_of_watch"


def test_an_early_fill_lets_the_start_move_up():
    found = site(pattern("early_fill", 32), "exchange")
    assert_slack(found["send_buffer"]["before"], "fill")
    assert_slack(found["receive_buffer"]["before"], "use")
    assert re.search(r"Start it after .* with .* and wait here to save", "".join(found["advice"]))


@pytest.mark.parametrize("name, buffer, mark, bounded_by", [
    ("at_once", "receive_buffer", "use", "code"),
    ("inner_backwards", "receive_buffer", "use", "code"),
    ("overwritten", "send_buffer", "fill", "code"),
    ("forwarded", "receive_buffer", "forward", "mpi"),
])
def test_a_buffer_that_is_used_at_once_gets_no_advice(name, buffer, mark, bounded_by):
    report = pattern(name, 32)
    slack = site(report, "exchange")[buffer]["after"]
    assert (slack["source"]["label"], slack["bounded_by"]) == (line(mark), bounded_by)
    assert_no_advice(report)


def test_a_send_gets_no_advice_if_its_time_would_move_to_a_receive():
    report = pattern("needed_reply", 32)
    assert_slack(site(report, "needed_reply")["send_buffer"]["after"], "fill")
    assert_no_advice(report)


def test_a_use_that_misses_the_watched_bytes_gets_no_advice():
    assert_no_advice(pattern("one_element"))


def test_a_system_call_counts_as_a_use():
    report = pattern("written_to_file")
    slack = site(report, "exchange")["receive_buffer"]["after"]
    assert slack["bounded_by"] == "system_call" or slack["source"]["label"] == line("write")


def test_a_system_call_counts_for_a_user_who_may_not_watch_the_kernel():
    need_root()
    need("setpriv")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("every user may watch the kernel")
    report = pattern("written_to_file", before=["setpriv", "--bounding-set=-perfmon,-sys_admin"])
    assert site(report, "exchange")["receive_buffer"]["after"]["bounded_by"] == "system_call"
    assert_no_advice(report)


@pytest.mark.parametrize("name, call, mark", [
    ("copied", "exchange", "copy"), ("column", "column", "use"), ("reduction", "reduction", "use"),
    ("pooled_thread", "exchange", "use"), ("early_wait", "early_wait", "use")])
def test_the_first_use_is_the_programs_own_line(name, call, mark):
    found = site(pattern(name, 12), call)
    assert_slack(found["receive_buffer"]["after"], mark)
    assert found["verdict"] == "overlap"


def test_a_new_thread_ends_the_slack():
    slack = site(pattern("new_thread", 6), "exchange")["receive_buffer"]["after"]
    assert slack["bounded_by"] == "new_thread"


def test_code_that_already_overlaps_needs_only_lugger_run():
    report = pattern("overlapped", 32)
    assert site(report, "overlapped")["verdict"] == "lugger_run"
    assert report["run_saving_s"] > 0
    assert_no_advice(report)


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
@pytest.mark.parametrize("name, ranks", [("late_sender", 2), ("late_barrier", 3)])
def test_imbalance_is_named_with_its_rank(name, ranks, mpi):
    report = advise(program("patterns", mpi), name, 3, ranks=ranks, mpi=mpi)
    found = site(report, name)
    assert (found["verdict"], found["late_rank"]) == ("imbalance", 1)
    assert "The cause is imbalance" in "".join(found["advice"])


def test_ranks_with_different_clocks_are_compared_rightly():
    need_root()
    if run("unshare", "--time", "true", check=False).returncode != 0:
        pytest.skip("cannot make time namespaces")
    shifted = ["sh", "-c", 'exec unshare --time --fork --monotonic='
               '$((1000 - 999 * OMPI_COMM_WORLD_RANK)) "$@"', "-"]
    found = site(pattern("late_sender", 3, before=shifted), "late_sender")
    assert (found["verdict"], found["late_rank"]) == ("imbalance", 1)
    found = site(pattern("late_use", 8, before=shifted), "exchange")
    assert_slack(found["receive_buffer"]["after"], "use")


@pytest.mark.parametrize("compiler, mpi", [("mpifort.openmpi", "ompi"), ("mpifort.mpich", "mpich")])
@pytest.mark.parametrize("binding", [77, 90, 8])
def test_fortran_lines_are_found_behind_each_binding(compiler, mpi, binding, tmp_path):
    need(compiler)
    run(compiler, "-g", "-O1", f"-DBINDING={binding}", "-ffree-line-length-none",
        PROGRAMS / "halo.F90", "-o", "halo", cwd=tmp_path)
    report = advise(tmp_path / "halo", mpi=mpi, before=FOREIGN)
    receive, send, first, second = (site(report, mark, "halo.F90") for mark in (
        "receive", "send", "first_barrier", "second_barrier"))
    assert [each["calls"] for each in (receive, send, first, second)] == [16, 16, 32, 32]
    assert (receive["call"], receive["source"]["function"]) == ("MPI_Recv", "advance")
    with_slack(report)
    assert_slack(receive["receive_buffer"]["after"], "use", "halo.F90")


def test_python_is_profiled():
    need(PYTHON)
    report = advise(PYTHON, "-c", "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()",
                    before=FOREIGN)
    assert ("MPI_Barrier", 2) in [(each["call"], each["calls"]) for each in report["sites"]]


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_every_call_is_counted_with_its_bytes(mpi):
    expected = {}
    for number, text in enumerate((PROGRAMS / "every_call.c").read_text().splitlines(), 1):
        mark = re.search(r"(MPI_\w+)\(.*@(\d+) (\d+)", text)
        if mark and (mpi == "mpich" or not mark[1].endswith("_c")):
            expected[number] = (mark[1], int(mark[2]), int(mark[3]))
    sites = advise(program("every_call", mpi), mpi=mpi)["sites"]
    assert len(expected) > 40
    assert expected == {each["source"]["line"]: (each["call"], each["calls"], each["bytes"])
                        for each in sites if each["source"]["line"] in expected}
    unmatched = [each["call"] for each in sites if each["transfer_s"] is None and each["bytes"]]
    assert set(unmatched) == {"MPI_Irecv", "MPI_Issend", "MPI_Isend", "MPI_Startall",
                              "MPI_Iallreduce", "MPI_Put", "MPI_Get", "MPI_Fetch_and_op"}


@pytest.mark.parametrize("mpi", SYSTEM_MPIS)
def test_the_program_is_undisturbed(mpi, tmp_path):
    result = mpirun(2, LUGGER, "advise", "--json", "-o", tmp_path / "report",
                    program("undisturbed", mpi), mpi=mpi)
    assert result.stdout.replace("\n", "") == "okok"  # MPICH writes a line in two parts.
    watched = {each["source"]["function"]
               for each in with_slack(json.loads((tmp_path / "report").read_text()))["sites"]
               if each["receive_buffer"] and each["receive_buffer"]["after"]}
    assert {"system_calls_and_neighbours", "own_protection_and_handlers"} <= watched


def test_pcontrol_limits_the_profile():
    assert site(advise(program("patterns"), "paused"), "exchange")["calls"] == 16


def test_memory_does_not_follow_the_length_of_the_run():
    peaks = []
    for steps in (50_000, 2_000_000):
        result = mpirun(1, LUGGER, "advise", "--json", program("patterns"), "many_calls", steps)
        assert site(json.loads(result.stdout), "many_calls")["calls"] == steps
        peaks.append(int(re.search(r"peak_kib (\d+)", result.stderr)[1]))
    assert peaks[1] - peaks[0] < 1500


def test_text_comes_on_stderr_and_names_offsets_without_debug_information(tmp_path):
    need("objcopy", "addr2line")
    run("objcopy", "--strip-debug", program("patterns"), tmp_path / "bare")
    result = mpirun(2, LUGGER, "advise", tmp_path / "bare", "late_use", 4)
    assert result.stdout.split()[:2] == ["total", "11534316"]  # 10 N + 4 sum(i % 7)
    offset = re.search(r" 1\. bare\+(0x\w+) MPI_Sendrecv in exchange blocks for", result.stderr)[1]
    assert line("exchange") in run("addr2line", "-e", program("patterns"), offset).stdout
    assert "compile with -g" in result.stderr


def test_the_page_renders_and_the_trace_is_well_formed(tmp_path):
    page, trace, odd = tmp_path / "a.html", tmp_path / "a.json", "<img src=x>&\"'"
    report = advise(program("patterns"), "early_wait", 6, odd, ranks=4,
                    flags=["--html", page, "--trace", trace])
    seen = evaluate(page, """{
        title: document.querySelector('h1').textContent, images: document.images.length,
        places: [...document.querySelectorAll('#sites td:nth-child(2)')].map(
            c => c.firstChild.data),
        rows: [...document.querySelectorAll('#run .rank')].map(r => r.getBoundingClientRect().top),
        calls: [...document.querySelectorAll('#calls .rank')].map(r => r.children.length - 2),
        shaded: [...document.querySelectorAll('#run .rank path:last-child')].map(
            p => p.getBBox().height > 0),
        overflow: document.documentElement.scrollWidth > innerWidth}""")
    assert seen["title"].endswith(odd) and seen["images"] == 0 and not seen["overflow"]
    assert seen["places"] == [each["source"]["label"] for each in report["sites"]]
    assert len(set(seen["rows"])) == 4 and seen["shaded"] == [True] * 4
    assert len(seen["calls"]) == 4 and max(seen["calls"]) == 18  # One rank's calls set the span.

    events = json.loads(trace.read_text())["traceEvents"]
    for rank in range(4):
        slices = [each for each in events if each["ph"] == "X" and each["pid"] == rank]
        assert len(slices) == 18 and slices[2]["name"] == f"MPI_Waitall {line('early_wait')}"
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in zip(slices, slices[1:]))


def test_names_do_not_steer_the_terminal():
    result = mpirun(1, LUGGER, "advise", program("patterns"), "many_calls", 1, "\x1b[2J \x9b2J")
    assert "many_calls 1 ?[2J ?2J\n" in result.stderr


def test_every_report_that_is_lost_is_named(tmp_path):
    page, trace = tmp_path / "a.html", tmp_path / "a.json"
    page.symlink_to("/dev/full")
    trace.symlink_to("/dev/full")
    result = mpirun(1, LUGGER, "advise", "--html", page, "--trace", trace, program("patterns"),
                    "many_calls", 1, check=False)
    assert result.returncode == 1 and "1 rank ran for" in result.stderr
    for path in page, trace:
        assert f"cannot write {path}: No space left" in result.stderr


def test_ctrl_c_ends_a_report_that_is_stuck(tmp_path):
    text, page = tmp_path / "a.txt", tmp_path / "nobody-reads-this"
    os.mkfifo(page)
    job = start_mpirun(1, "env", "--default-signal=INT", LUGGER, "advise", "-o", text, "--html",
                       page, program("patterns"), "many_calls", 1)
    wait_until(text.exists, "the first report")
    os.kill(*job.pids("lugger"), signal.SIGINT)
    assert job.wait(20, check=False).returncode != 0


def test_the_exit_status_is_the_programs():
    result = run(LUGGER, "advise", "sh", "-c", "exit 7", check=False)
    assert result.returncode == 7 and "there is no report" in result.stderr
    assert run(LUGGER, "advise", "true", check=False).returncode == 1


@pytest.mark.parametrize("flags, message", [
    (["--html", "/no/such/folder/a"], "cannot write /no/such/folder/a"),
    (["--json", "--trace", "-"], "two reports would go to '-'"),
    (["--top", "0"], "--top"),
    (["--top", "3000000000"], "from 1 to 2147483647"),
    (["--hmtl", "a"], "--html"),
])
def test_bad_flags_are_refused_before_the_program_starts(flags, message):
    result = run(LUGGER, "advise", *flags, "echo", "started", check=False)
    assert result.returncode != 0 and message in result.stderr
    assert "started" not in result.stdout + result.stderr


def test_a_rank_without_the_profiler_ends_the_job_with_a_message():
    command = [program("patterns"), "late_barrier"]
    result = mpirun(1, LUGGER, "advise", "--start-timeout", "0.3", *command, ":", "-n", 1,
                    *command, check=False)
    assert result.returncode != 0 and "put 'lugger advise' before every program" in result.stderr
