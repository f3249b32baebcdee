"""`lugger status` and `lugger doctor`, on hosts where only the test's own engines run."""
import json
import os
import re

import pytest

import jobs
from harness import PYTHON, wait_until
from jobs import Traffic

IMPOSTOR = """
import os, socket, struct, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("\\0lugger-engine-%016x" % os.getpid())
listener.listen()
print("listens", flush=True)
for _ in range(10):
    connection, _ = listener.accept()
    question = connection.recv(100)
    report = os.pipe()[0] if sys.argv[1] == "pipe" else os.memfd_create("report")
    if sys.argv[1] != "pipe":
        os.write(report, sys.argv[1].encode())
    socket.send_fds(connection, [question], [report])
"""


@pytest.fixture
def hosts(testbed):
    return jobs.hosts(testbed(2), 2)


def metrics(host):
    """Checks the format, and gives each series' value."""
    text = host.lugger("status", "--prometheus").stdout
    found, declared = {}, None
    assert text.endswith("\n")
    for line in text.splitlines():
        if heading := re.fullmatch(r"# TYPE (lugger_\w+) (counter|gauge)", line):
            declared = heading[1]
            assert declared.endswith("_total") == (heading[2] == "counter")
        elif not line.startswith("# HELP lugger_"):
            sample = re.fullmatch(
                r'((\w+)(\{slot="\d+",provider="([^"\\]|\\["\\n])*"\})?) (\S+)', line)
            assert sample and sample[2] == declared and sample[1] not in found, line
            found[sample[1]] = float(sample[5])
    return found


def test_an_empty_node_says_so_in_each_form(hosts):
    assert hosts[0].lugger("status").stdout.splitlines() == [
        "Service on node1: none; each job starts its own engine", "No engine runs on this node."]
    assert hosts[0].engines() == []
    assert metrics(hosts[0]) == {"lugger_service_up": 0, "lugger_engines": 0,
                                 "lugger_silent_engines": 0}


def test_table_document_and_metrics_describe_engines_with_and_without_the_service(hosts, serve):
    cpu = max(os.sched_getaffinity(0))
    service = serve(f"reserved-cpus = {cpu}", hosts[0])
    wide = Traffic([hosts[0], hosts[0], hosts[1]], "idle", rank_env={0: service.env}).until("waits")
    small = Traffic([hosts[0]], "idle").until("waits")
    by_pid = {engine["pid"]: engine for engine in hosts[0].engines()}
    served, own, [far] = by_pid[wide.engine_of(0)], by_pid[small.engine_of(0)], hosts[1].engines()
    assert len(by_pid) == 2 and served["job"] == far["job"] != own["job"]
    assert [(rank["rank"], rank["pid"], rank["state"]) for rank in served["ranks"]] == [
        (0, wide.pids[0], "away"), (1, wide.pids[1], "away")]
    assert [served[key] for key in ("user", "cpus", "polls", "interface", "job_ranks", "job_nodes")
            ] == ["root", str(cpu), True, "eth0", 3, 2]
    assert (own["provider"], own["polls"], own["totals"]["messages_received"]) == ("none", False, 8)
    assert served["counters"]["records_sent"] == far["counters"]["records_received"] >= 8
    assert f"uses {served['provider']}\n" in wide.ranks[0].stdout

    table = hosts[0].lugger("status", env=service.env).stdout
    assert f"running; reserved CPUs: {cpu}" in table
    assert re.search(rf"{served['pid']} root +{served['job']} running +2/3 \S+ +{cpu}\* ", table)
    labels = f'{{slot="{served["slot"]}",provider="{served["provider"]}"}}'
    values = metrics(hosts[0])
    assert values["lugger_engines"] == 2 and values["lugger_ranks" + labels] == 2
    assert values["lugger_records_sent_total" + labels] == served["counters"]["records_sent"]

    assert served["job"] not in wide.key().hex()
    wide.release().succeeds()
    small.release().succeeds()


def test_pending_shows_who_waits_for_whom(hosts):
    job = Traffic([hosts[0]] * 3, "stuck", env={"LUGGER_MEMORY_BUDGET": "1M"}).until("runs")

    def shown():
        lines = hosts[0].lugger("status", "--pending").stdout.splitlines()
        return len(lines) == 8 and lines
    assert wait_until(shown, "the deadlock")[1:] == [
        f"  rank 0 (pid {job.pids[0]}) is waiting",
        "    wants a message from rank 1, tag 7",
        "    has not asked for a message from rank 1, tag 8, 32M",
        f"  rank 1 (pid {job.pids[1]}) is waiting",
        "    has a send that is not yet matched by rank 0, tag 8, 32M",
        f"  rank 2 (pid {job.pids[2]}) is waiting",
        "    wants a message from any rank, tag 7"]
    job.ranks[2].process.kill()
    job.fails("rank 2", ranks=[0, 1])


def test_stopped_and_finalizing_processes_are_shown_as_such(hosts):
    job = Traffic([hosts[0]] * 2, "last", 0).until("waits", [0]).until("finalizes", [1])
    engine = job.engine_of(0)
    jobs.stop(job.pids[0])
    wait_until(lambda: [rank["state"] for rank in hosts[0].engines()[0]["ranks"]]
               == ["stopped", "finalizing"], "those states")
    jobs.stop(engine)
    assert f"Engine {engine}: it is stopped" in hosts[0].lugger("status").stdout
    assert metrics(hosts[0])["lugger_silent_engines"] == 1
    jobs.resume(engine, job.pids[0])
    job.release().succeeds()


def test_watching_closely_follows_the_traffic_and_does_not_disturb_it(hosts):
    job = Traffic([hosts[0], hosts[0], hosts[1]], "mixed", 60).until("runs")
    watch = hosts[0].start(hosts[0].tree / "lugger", "status", "--json", "--interval", "5ms")
    watch.wait_for_output("\n", 60)
    watch.process.terminate()
    surveys = [json.loads(line)["engines"][0] for line in watch.stdout.splitlines()[:50]]
    sent = [engine["counters"]["bytes_sent"] for engine in surveys]
    assert sent == sorted(sent) and sent[0] < sent[-1]
    assert all(0 <= engine["cpu_percent"] <= 100 for engine in surveys)
    job.release().succeeds()


def test_a_forged_report_stays_text(hosts):
    nasty = 'a"\\\n\x1b[2J\u009b'
    report = json.dumps({"pid": 1, "user": "alice", "provider": nasty, "job": nasty, "error": nasty,
                         "slot": 0, "counters": {"bytes_sent": 2**63 - 1}, "totals": [],
                         "ranks": [7, {"state": nasty, "pending": [None, {"channel": nasty}]}]})
    impostors = [hosts[0].start(PYTHON, "-c", IMPOSTOR, text)
                 for text in (report, report, "[", "pipe")]
    for impostor in impostors:
        impostor.wait_for_output("listens")
    engines = hosts[0].engines()
    assert {(engine["pid"], engine["user"]) for engine in engines} == {
        (impostor.pid, "root") for impostor in impostors}
    assert sorted(engine["error"] for engine in engines) == [nasty] * 2 + [
        "its report is malformed"] * 2
    for flags in [], ["--pending"]:
        assert re.fullmatch("[ -~\n]+", hosts[0].lugger("status", *flags).stdout)
    assert metrics(hosts[0])["lugger_engines"] == 4
    for impostor in impostors:
        impostor.process.kill()


@pytest.mark.parametrize("flags, message", [(["--prometheus", "--json"], "no other flag"),
                                            (["--interval", "soon"], "--interval: 'soon'")])
def test_flags_that_make_no_sense_are_refused(flags, message):
    result = jobs.HERE.lugger("status", *flags, check=False)
    assert result.returncode == 2 and message in result.stderr


def findings(host, *flags, status=0):
    result = host.lugger("doctor", "--json", *flags, check=False)
    assert result.returncode == status, result
    found = json.loads(result.stdout)["findings"]
    assert all((finding["level"] == "ok") == (not finding["fix"]) for finding in found)
    return {finding["check"]: finding for finding in found}


def test_the_doctor_passes_a_sound_node(hosts):
    found = findings(hosts[0])
    assert list(found) == ["service", "interfaces", "providers", "memlock", "copying", "scheduler",
                           "mpi-layers", "ping-pong"]
    assert "eth0 10.213.0.1" in found["interfaces"]["text"]
    assert "systemctl enable --now luggerd.socket" in found["service"]["fix"]
    assert {found[check]["level"] for check in ("providers", "mpi-layers", "ping-pong")} == {"ok"}


def test_the_doctor_names_what_is_wrong_with_its_fix(hosts, open_folder):
    tree = jobs.public_tree(open_folder)
    (tree / "lugger-mpi-mpich.so").unlink(missing_ok=True)
    port = "/sys/class/infiniband/mlx5_0/ports/1"
    hosts[0].run("sh", "-c", f"mount -t tmpfs tmpfs /sys/class && mkdir -p {port} && "
                 f"echo '4: ACTIVE' >{port}/state")
    host = jobs.Host(hosts[0].bed, "node1", ["prlimit", "--memlock=65536"], tree)
    found = findings(host)
    for check, text, fix in [("providers", "an RDMA port is active, but", "IPoIB"),
                             ("memlock", "64K is too little", "LimitMEMLOCK=infinity"),
                             ("mpi-layers", "not built for MPICH", "libmpich-dev")]:
        assert found[check]["level"] == "warning"
        assert text in found[check]["text"] and fix in found[check]["fix"]

    hosts[0].run("sh", "-c", f"echo '1: DOWN' >{port}/state")
    result = host.lugger("doctor", "--provider", "nonesuch", check=False)
    assert result.returncode == 1 and "no RDMA port is active: mlx5_0 port 1" in result.stdout
    assert re.search(r"problem +providers .*nonesuch.*usable: tcp.*\n +Fix: ", result.stdout)
    assert re.search(r"problem +ping-pong .*nonesuch", result.stdout)
