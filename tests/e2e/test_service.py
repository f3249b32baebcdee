"""The node service, run as whoever runs the tests. test_users.py and test_systemd.py need root."""
import os
import random
import signal
import socket
import struct
import time

import pytest

import jobs
import processes
from harness import LUGGER, mpirun, run, wait_until
from jobs import HERE, LUGGERD, TRAFFIC, Traffic

CPU = max(os.sched_getaffinity(0))
RESERVED = f"reserved-cpus = {CPU}\n"
MAGIC, LAUNCH, ENLIST, DESCRIBE = 0x5347474C, 1, 2, 3
STARTED, POLICY, REFUSED = 1, 2, 3


def connect(service):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(10)
    connection.connect(str(service.socket))
    return connection


def request(op, budget=0, release=b"0.0.0/0"):
    return struct.pack("IIQ32s", MAGIC, op, budget, release)


def ask(service, packet):
    with connect(service) as connection:
        connection.send(packet)
        _, verdict, _, text = struct.unpack("II32s1024s", connection.recv(4096))
    return verdict, text.rstrip(b"\0").decode()


def parent(pid):
    return int(jobs.proc_status(pid)["PPid"])


def test_the_service_starts_the_engine_on_the_reserved_cpu(serve):
    service = serve(RESERVED)
    job = Traffic([HERE] * 2, "idle", env=service.env).until("waits")
    [engine] = job.ranks[0].pids("luggerd")
    assert parent(engine) == service.pid
    assert os.sched_getaffinity(engine) == {CPU}
    job.release().succeeds()
    service.job.wait_for_output(f"engine {engine} has ended\n")


def test_a_job_under_a_launcher_uses_the_service(serve):
    service = serve(RESERVED)
    mpirun(4, HERE.tree / TRAFFIC, "mixed", 0, per_engine=2, env=service.env)
    assert service.end().count("started engine") == 2


def test_engines_spread_over_the_reserved_cpus(serve, testbed):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    [host] = jobs.hosts(testbed(1), 1)
    service = serve(f"reserved-cpus = {cpus[0]},{cpus[-1]}", host)
    job = Traffic([host] * 4, "idle", env={**service.env, "LUGGER_RANKS_PER_ENGINE": 1})
    job.until("waits")
    seats = sorted(cpu for pid in job.ranks[0].pids("luggerd") for cpu in os.sched_getaffinity(pid))
    assert seats == [cpus[0]] * 2 + [cpus[-1]] * 2
    job.release().succeeds()


@pytest.mark.parametrize("config", ["", RESERVED])
def test_the_administrators_settings_hold_whoever_starts_the_engine(serve, config):
    service = serve(config + "provider = tcp\ninterface = lo\n")
    wishes = {**service.env, "LUGGER_RANKS_PER_ENGINE": 1, "LUGGER_INTERFACE": "nowhere0"}
    job = Traffic([HERE] * 2, "mixed", 0, env=wishes)
    job.succeeds()
    assert "luggerd.conf sets interface to lo, not nowhere0" in job.ranks[0].stderr
    assert service.end().count("started engine" if config else "starts its own engine") == 2


@pytest.mark.parametrize("value, complaint", [
    ("nonesuch", "nonesuch"), ("none such", "none such"), ("x" * 256, "longer than 255 bytes"),
    ("tcp,ofi_rxm", None), ("^psm2,psm3,verbs", None)], ids=lambda value: str(value)[:20])
def test_an_engine_of_the_service_honours_the_jobs_fi_provider(serve, value, complaint):
    env = {**serve(RESERVED).env, "LUGGER_RANKS_PER_ENGINE": 1, "FI_PROVIDER": value}
    job = Traffic([HERE] * 2, "mixed", 0, env=env)
    if complaint:
        job.fails(complaint, timeout=20)
    else:
        job.succeeds()


def test_a_bad_reload_keeps_the_old_settings(serve):
    service = serve("ports = 5-6")
    service.reload("ports = 7-8\nprovidr = tcp", "the old settings stay")
    assert "luggerd.conf:2: 'providr' is no setting" in service.job.stderr
    assert ask(service, request(DESCRIBE)) == (POLICY, "ports=5-6\n")
    service.reload("ports = 7-8")
    assert ask(service, request(DESCRIBE)) == (POLICY, "ports=7-8\n")


@pytest.mark.parametrize("config", ["", RESERVED])
def test_the_limit_on_engines_holds_across_a_restart(serve, config):
    service = serve(config + "engines-per-user = 1")
    first = Traffic([HERE], "idle", env=service.env).until("waits")
    for _ in range(2):
        Traffic([HERE] * 2, env=service.env).fails("has reached engines-per-user = 1")
        assert "engines running: 1. They go on until their jobs end" in service.end()
        service.start()
    first.release().succeeds()
    wait_until(lambda: first.ranks[0].pids("luggerd") == [service.pid], "the engine to end")
    Traffic([HERE], env=service.env).succeeds()


def test_budgets_are_shares_of_the_users_memory_and_cannot_exceed_it(serve):
    service = serve("memory-per-user = 64M\nengines-per-user = 4")
    first = Traffic([HERE], "idle", env={**service.env, "LUGGER_MEMORY_BUDGET": "40M"})
    first.until("waits")
    assert ask(service, request(ENLIST)) == (POLICY, "memory-budget=16M\n")
    assert ask(service, request(ENLIST, 24 << 20)) == (POLICY, "memory-budget=24M\n")
    for wish in (24 << 20) + 1, 2**64 - 1:
        verdict, text = ask(service, request(ENLIST, wish))
        assert verdict == REFUSED and "holds 40M of memory-per-user = 64M" in text
    service.reload("memory-budget = 8M")
    assert ask(service, request(ENLIST, 1 << 30)) == (POLICY, "memory-budget=8M\n")
    first.release().succeeds()


def test_a_job_of_another_release_gets_the_policy_but_no_engine(serve):
    assert ask(serve(RESERVED + "ports = 5-6"), request(LAUNCH)) == (POLICY, "ports=5-6\n")


@pytest.mark.parametrize("word", ["uses", "runs", "finalizes"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_running_job_does_not_need_the_service(serve, how, word):
    service = serve(RESERVED)
    env = {**service.env, "LUGGER_RANKS_PER_ENGINE": 1}
    job = Traffic([HERE] * 2, *(("last", 1) if word == "finalizes" else ("mixed", 60)), env=env)
    job.until(word, [0])
    os.kill(service.pid, how)
    job.until("uses").release().succeeds()
    jobs.resume(service.pid)


def test_a_job_starts_its_own_engine_if_the_service_hangs_dies_or_is_dead(serve):
    service = serve(RESERVED)
    jobs.stop(service.pid)
    job = Traffic([HERE], env={**service.env, "LUGGER_START_TIMEOUT": "3s"})
    job.succeeds()
    assert "does not answer; the job starts its own engine" in job.ranks[0].stderr

    job = Traffic([HERE], env=service.env)
    wait_until(lambda: "packet" in processes.describe(job.pids), "the rank to wait for an answer")
    service.job.process.kill()
    job.succeeds()
    assert "ended the call without an answer" in job.ranks[0].stderr

    job = Traffic([HERE], env=service.env)
    job.succeeds()
    assert job.ranks[0].stderr == ""
    service.start()  # Over the socket that the dead one has left.


def test_a_killed_engine_is_logged_and_fails_its_job(serve):
    service = serve(RESERVED)
    job = Traffic([HERE] * 2, "mixed", 60, env=service.env).until("runs")
    [engine] = job.ranks[0].pids("luggerd")
    os.kill(engine, signal.SIGKILL)
    job.fails("engine")
    service.job.wait_for_output(f"engine {engine} was ended by a signal: Killed")


def test_a_second_service_leaves_the_first_alone(serve):
    service = serve()
    second = run(LUGGERD, "-c", service.config, "-s", service.socket, check=False)
    assert second.returncode == 1 and "another luggerd holds" in second.stderr
    assert ask(service, request(DESCRIBE))[0] == POLICY


def test_junk_and_passed_descriptors_are_refused_and_leave_nothing_open(serve):
    service = serve(RESERVED)
    before, chance = jobs.descriptors(service.pid), random.Random(1)
    for length in [1, 47, 48, 49, 1024, 65536] * 20:
        assert ask(service, chance.randbytes(length))[0] == REFUSED
    verdict, text = ask(service, request(99))
    assert verdict == REFUSED and "knows no request 99" in text
    with connect(service) as connection:
        socket.send_fds(connection, [request(DESCRIBE)], [0, 1, 2])
        connection.recv(4096)
    wait_until(lambda: jobs.descriptors(service.pid) == before, "the descriptors to close")


@pytest.mark.parametrize("host", [HERE, HERE.under("prlimit", "--nofile=16")])
def test_silent_callers_keep_nobody_out(serve, host):
    service = serve(host=host)
    silent = [connect(service) for _ in range(300)]
    Traffic([HERE], env=service.env).succeeds()
    assert "starts its own engine" in service.job.stderr
    assert jobs.descriptors(service.pid) < 50
    for connection in silent:
        connection.close()


def test_a_stopping_service_answers_a_connected_caller_while_another_waits_to_connect(serve):
    service = serve("ports = 5-6")
    with connect(service) as early:
        ask(service, request(DESCRIBE))  # Callers are accepted in order.
        os.kill(service.pid, signal.SIGSTOP)
        wait_until(lambda: jobs.proc_status(service.pid)["State"].strip()[0] == "T", "the stop")
        with connect(service):
            os.kill(service.pid, signal.SIGTERM)
            os.kill(service.pid, signal.SIGCONT)
            time.sleep(0.05)
            early.send(request(DESCRIBE))
            assert b"ports=5-6" in early.recv(4096)
    service.job.wait()


def test_an_idle_service_never_runs(serve):
    service = serve(RESERVED)
    with connect(service):
        ask(service, request(DESCRIBE))
        wait_until(lambda: processes.state(service.pid) == "S", "the service to sleep")
        before = jobs.cpu_ns(service.pid)
        time.sleep(0.5)
        assert jobs.cpu_ns(service.pid) == before


def test_the_doctor_reports_the_service(serve):
    service = serve(RESERVED + "interface = nowhere0")
    result = run(LUGGER, "doctor", env=service.env, check=False)
    assert f"starts engines on CPUs {CPU}" in result.stdout
    assert result.returncode == 1 and "nowhere0" in result.stdout
