"""What `lugger bench` makes of its jobs' answers. A stand-in launcher gives known times."""
import csv
import json
import re
import shlex
import shutil
import signal
from xml.etree import ElementTree

import pytest
from pytest import approx

import browser
from harness import BUILD, LUGGER, SOURCE, Job, run, wait_until

LAUNCHER = SOURCE / "tests/commands/launcher.py"
HOST = '<script>alert("x")</script>&'
TWO = ["--contenders", "lugger,native-mpi", "--only", "latency"]


def command(folder, *flags, fault="none"):
    return [LUGGER, "bench", *flags, "--", LAUNCHER, folder / "it's a log", fault]


def jobs(folder):
    return [json.loads(line) for line in (folder / "it's a log").read_text().splitlines()]


def result_of(report, test, size):
    [found] = [r for r in report["results"] if (r["test"], r["bytes"]) == (test, size)]
    return found


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    result = run(*command(folder, "--rounds", 3, "--json", "--html", folder / "page.html", "--svg",
                          folder / "plots.svg", "--memory-budget", "64M"))
    (folder / "a.json").write_text(result.stdout)
    return folder


@pytest.fixture
def report(saved):
    return json.loads((saved / "a.json").read_text())


def test_figures_are_medians_of_the_rounds_in_their_units(report):
    assert (report["format"], report["format_version"]) == ("lugger-bench", 1)
    assert result_of(report, "latency", 8)["values"]["lugger"] == {
        "median": approx(2.016), "min": approx(1.6128), "max": approx(2.2176),
        "rounds": approx([2.016, 2.2176, 1.6128])}
    assert result_of(report, "rate", 8)["values"]["fabric"]["median"] == approx(1000 / 1008)
    bandwidth = result_of(report, "bandwidth", 65536)
    assert bandwidth["values"]["fabric"]["median"] == approx(65536e3 / 66536)
    for result in bandwidth, result_of(report, "latency", 8):
        assert result["time_ratio"] == approx(
            {"fabric": 1 / 6, "lugger": 2 / 6, "mpi-over-lugger": 3 / 6})


def test_all_get_the_work_that_the_native_transfer_takes(report):
    size = 8 << 20
    works = result_of(report, "exchange-work", size)["values"]
    assert [v["median"] for v in works.values()] == approx([6 * (1000 + size) / 1e6] * 4)
    percents = result_of(report, "exchange-overlap", size)["values"]
    assert [v["median"] for v in percents.values()] == [0, 75, 75, 0]


def test_contenders_take_turns_and_both_mpi_columns_run_one_program(saved):
    measured = [job for job in jobs(saved)[2:] if not job["command"][-1].startswith("threads")
                or job["contender"] == "lugger"]
    order = ["fabric", "lugger", "mpi-over-lugger", "native-mpi"]
    assert [job["contender"] for job in measured] == order + order[::-1] + order
    under, native = measured[2]["command"], measured[3]["command"]
    assert native[:2] == ["env", "LUGGER_MEMORY_BUDGET=64M"]
    assert under == native[:2] + [str(LUGGER), "run", "--require"] + native[2:]


def test_the_reported_commands_are_those_that_ran(saved, report):
    ran = [job["command"] for job in jobs(saved)]
    for contender in report["contenders"]:
        assert contender["commands"]
        for line in contender["commands"]:
            assert shlex.split(line)[1] == str(saved / "it's a log")
            assert shlex.split(line)[3:] in ran


def test_the_table_has_the_columns_and_says_which_transport(saved):
    table = run(LUGGER, "bench", "--from", saved / "a.json").stdout
    assert re.search(r"^# Test +Size Unit +fabric +lugger MPI over lugger native MPI +ratio$",
                     table, re.M)
    assert re.search(r"^latency +8 B us +1\.01 +2\.02 +3\.02 +6\.05 +2\.00x faster$", table, re.M)
    assert re.search(r"^barrier +us +- +2\.00 ", table, re.M)
    assert "provider tcp;ofi_rxm on eth0" in table and "over TCP" in table
    assert "\x1b" not in table and "16 KiB" not in table
    assert "16 KiB" in run(LUGGER, "bench", "--from", saved / "a.json", "--full").stdout


def test_csv_has_every_figure_of_the_json(saved, report):
    text = run(LUGGER, "bench", "--from", saved / "a.json", "--csv").stdout
    got = {(r["test"], int(r["bytes"]), r["contender"]): float(r["median"])
           for r in csv.DictReader(text.splitlines())}
    assert got == approx({(r["test"], r["bytes"], who): value["median"] for r in report["results"]
                          for who, value in r["values"].items()}, rel=1e-5)


def test_text_from_a_saved_report_stays_text_in_csv(report, tmp_path):
    report["results"][0]["test"] = '=1+1,"x"\n'
    (tmp_path / "odd.json").write_text(json.dumps(report))
    text = run(LUGGER, "bench", "--from", tmp_path / "odd.json", "--csv").stdout
    assert list(csv.reader(text.splitlines(True)))[1][:2] == ['\'=1+1,"x"\n', "8"]


def test_a_saved_file_does_not_steer_the_terminal(report, tmp_path):
    report["title"] = "\x1b[2J \x9b2J \u00a9\u015b"
    (tmp_path / "odd.json").write_text(json.dumps(report))
    table = run(LUGGER, "bench", "--from", tmp_path / "odd.json").stdout
    assert table.startswith("# ?[2J ?2J \u00a9\u015b\n")
    (tmp_path / "odd.json").write_text("\x1b[2J")
    error = run(LUGGER, "bench", "--from", tmp_path / "odd.json", check=False).stderr
    assert "odd.json:1: " in error and "\x1b" not in error


def test_a_saved_report_gives_the_same_page_even_after_an_editor(saved, tmp_path):
    edited = b"\xef\xbb\xbf" + (saved / "a.json").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "edited.json").write_bytes(edited)
    page = run(LUGGER, "bench", "--from", tmp_path / "edited.json", "--html", "-").stdout
    assert page == (saved / "page.html").read_text()


def test_the_picture_has_a_line_for_each_contender_in_each_plot(saved):
    lines = [[tuple(map(float, point.split(","))) for point in line.get("points").split()]
             for line in ElementTree.parse(saved / "plots.svg").findall(".//{*}polyline")]
    assert len(lines) == 4 * 4
    fabric, native = lines[0], lines[3]
    assert len(fabric) == 9 and fabric == sorted(fabric)
    # On a logarithmic axis, six times the latency lies the same way higher at every size.
    gaps = [low[1] - high[1] for low, high in zip(fabric, native)]
    assert gaps[0] > 10 and gaps == approx([gaps[0]] * 9, abs=0.2)


def test_the_page_renders_in_a_browser(saved):
    assert not re.search(r"\b(src|href)=|url\(|<script", (saved / "page.html").read_text())
    seen = browser.evaluate(saved / "page.html", """{
        text: document.body.innerText,
        overflow: document.documentElement.scrollWidth > innerWidth,
        plots: [...document.querySelectorAll("svg")].map(svg => {
            const frame = svg.getBoundingClientRect();
            const boxes = tag => [...svg.querySelectorAll(tag)].map(e => e.getBoundingClientRect());
            const texts = boxes("text"), meet = (a, b) => a !== b && a.left < b.right &&
                b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
            return {lines: boxes("polyline").filter(b => b.width > frame.width / 2).length,
                    outside: boxes("*:not(title)").filter(b => b.left < frame.left - 1 ||
                        b.right > frame.right + 1 || b.bottom > frame.bottom + 1).length,
                    collisions: texts.filter(a => texts.some(b => meet(a, b))).length};
        })}""")
    assert seen["plots"] == [{"lines": 4, "outside": 0, "collisions": 0}] * 4
    assert not seen["overflow"]
    for text in HOST, "A chip", "Some MPI 1.0", "run --require", "2.00x faster", "1.61–2.22":
        assert text in seen["text"]


def test_compare_sets_what_two_runs_share_side_by_side(saved, tmp_path):
    slower = run(*command(tmp_path, *TWO, "-m", "8:16", "--rounds", 1, "--json"), env={"SLOWER": 3})
    (tmp_path / "b.json").write_text(slower.stdout)
    compare = [LUGGER, "bench", "--compare", saved / "a.json", tmp_path / "b.json"]
    table = run(*compare, "--html", tmp_path / "page.html").stdout
    assert re.findall(r"^latency +8 B us +(\S+) +(\S+) +(.*)$", table, re.M) == [
        ("2.02", "6.05", "3.00x slower"), ("6.05", "18.1", "3.00x slower")]
    assert re.search("^# B method +median of 1 ", table, re.M) and "machine" not in table
    assert (tmp_path / "page.html").read_text().count("<svg") == 2
    assert len(json.loads(run(*compare, "--json").stdout)["reports"]) == 2
    assert "latency,8,us,lugger-B,6.048,6.048,6.048,1,3\n" in run(*compare, "--csv").stdout


def test_a_difference_within_the_spread_is_marked(saved):
    table = run(LUGGER, "bench", "--compare", saved / "a.json", saved / "a.json").stdout
    assert set(re.findall(r"\S+x \w+$", table, re.M)) == {"~1.00x slower"}


@pytest.mark.parametrize("damage, message", [
    (lambda r: r.update(format_version=2), "has format version 2"),
    (lambda r: r.update(format="lugger-pingpong"), "was not saved by 'lugger bench --json'"),
    (lambda r: r.update(results=[]), "it has no results"),
    (lambda r: r.update(contenders=r["contenders"] * 3), "one to eight contenders"),
    (lambda r: r["results"][0].update(bytes=-1), "a result lacks"),
    (lambda r: r["results"][0]["values"]["lugger"].update(median="fast"), "a value lacks"),
    (lambda r: r["results"][0]["values"]["lugger"].update(min=1e300), "a value lacks"),
    (lambda r: r["results"][0]["values"]["lugger"].update(max=-1), "a value lacks"),
    (lambda r: r.update(results=[{**r["results"][0], "bytes": 9}]), "no figure in common"),
])
def test_a_damaged_report_is_refused(saved, report, tmp_path, damage, message):
    damage(report)
    (tmp_path / "b.json").write_text(json.dumps(report))
    result = run(LUGGER, "bench", "--compare", saved / "a.json", tmp_path / "b.json", check=False)
    assert result.returncode == 1 and message in result.stderr and "b.json" in result.stderr


def test_an_output_that_cannot_be_written_is_refused_before_measuring(tmp_path):
    result = run(*command(tmp_path, "--html", tmp_path / "no/page.html"), check=False)
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert not list(tmp_path.iterdir())


def test_one_file_for_two_reports_is_refused_before_measuring(tmp_path):
    result = run(*command(tmp_path, "--html", tmp_path / "a", "--svg", tmp_path / "a"), check=False)
    assert result.returncode == 2 and "two reports would go to" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_failed_contender_leaves_the_others_and_fails_the_command(tmp_path):
    result = run(*command(tmp_path, *TWO, "--rounds", 2, fault="lugger:fails"), check=False)
    assert result.returncode == 1 and "the launcher's own complaint" in result.stderr
    assert re.search(r"^latency +8 B us +- +6\.35$", result.stdout, re.M)
    assert "FAILED in round 1, lugger" in result.stdout
    assert [job["contender"] for job in jobs(tmp_path)].count("lugger") == 1


def test_another_transport_is_pointed_out(tmp_path):
    table = run(*command(tmp_path, *TWO, "--rounds", 1, fault="native-mpi:other-transport")).stdout
    assert "not TCP" in table and "did not cross lugger's transport" in table


@pytest.mark.parametrize("contender, blamed", [("native-mpi", True), ("lugger", False)])
def test_other_processes_are_blamed_only_for_time_lost_without_lugger(tmp_path, contender, blamed):
    table = run(*command(tmp_path, *TWO, "--only", "overlap", "--rounds", 1,
                         fault=f"{contender}:disturbed")).stdout
    assert ("Other processes took CPU time" in table) == blamed


def test_a_silent_job_is_stopped(tmp_path):
    result = run(*command(tmp_path, "--timeout", "200ms", fault="survey:hangs"), check=False)
    assert result.returncode == 1 and "nothing was measured for 200ms" in result.stderr


def test_a_job_that_does_not_end_keeps_its_figures(tmp_path):
    table = run(*command(tmp_path, *TWO, "--rounds", 1, "--timeout", "2s",
                         fault="native-mpi:lingers")).stdout
    assert "native MPI hung while shutting down" in table and "3.00x faster" in table


@pytest.mark.parametrize("fault", ["prints-zeros", "leaves-chatter"])
def test_other_output_of_the_launcher_neither_hides_answers_nor_holds_the_run(tmp_path, fault):
    table = run(*command(tmp_path, *TWO, "--rounds", 1, "--timeout", "2s",
                         fault=f"native-mpi:{fault}"), timeout=15).stdout
    assert "3.00x faster" in table and "hung" not in table


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_launcher_too(tmp_path, number):
    job = Job(*command(tmp_path, fault="survey:hangs"))
    wait_until((tmp_path / "it's a log").exists, "the launcher")
    job.process.send_signal(number)
    assert job.wait(check=False).returncode == -number


@pytest.mark.parametrize("launcher, message", [
    ("no-such-launcher", "cannot run no-such-launcher"),
    ("true", "is it an MPI launcher?"),
    ("env", "there is no PMIx server"),
])
def test_what_is_no_launcher_is_named(launcher, message):
    result = run(LUGGER, "bench", "--", launcher, check=False)
    assert result.returncode == 1 and message in result.stderr


def test_programs_start_from_a_folder_with_an_equals_sign(tmp_path):
    home = tmp_path / "arch=x86"
    home.mkdir()
    for file in LUGGER, BUILD / "lugger-bench-api", *BUILD.glob("liblugger.so*"):
        if file.is_file():
            shutil.copy(file, home)
    result = run(home / "lugger", "bench", "--provider", "tcp", "--", "nice", check=False)
    assert "there is no PMIx server" in result.stderr
