"""Memory and descriptors stay flat. LG_TEST_SOAK=1 runs the full ten minutes and 500 jobs; run
pytest directly for that, since meson's timeout is shorter."""
import os
import time

import jobs
from harness import wait_until
from jobs import HERE, SEPARATE, Traffic

FULL = os.environ.get("LG_TEST_SOAK") == "1"
SECONDS, JOBS = (600, 500) if FULL else (6, 30)
RESERVED = f"reserved-cpus = {max(os.sched_getaffinity(0))}\n"


def test_mixed_traffic_keeps_memory_and_descriptors_flat():
    job = Traffic([HERE] * 4, "mixed", 2 * SECONDS + 60, env={"LUGGER_RANKS_PER_ENGINE": 2})
    pids = [*job.until("runs").pids, job.engine_of(0), job.engine_of(2)]

    def sample():
        return ([jobs.descriptors(pid) for pid in pids],
                [jobs.private_kib(pid) for pid in pids[4:]],
                [jobs.segment_kib(pid) for pid in pids[4:]])
    time.sleep(SECONDS / 3)
    early = sample()
    time.sleep(SECONDS * 2 / 3)
    late = sample()
    print("descriptors, engines' private KiB, segments' KiB:", early, late, sep="\n")
    assert late[0] == early[0]
    assert all(after <= before + 512 for before, after in zip(early[1], late[1]))
    # The heap keeps its high-water mark, which a rare burst may still raise by one round's data.
    assert all(after <= before + 16 * 1024 for before, after in zip(early[2], late[2]))
    job.release().succeeds()


def test_jobs_in_a_row_keep_the_service_flat(serve):
    service = serve(RESERVED + "engines-per-user = 8")

    def run_jobs(count):
        for number in range(count):
            job = Traffic([HERE] * 2, "mixed", 0,
                          env={**service.env, **(SEPARATE if number % 10 == 0 else {})})
            job.succeeds()
        wait_until(lambda: service.job.stderr.count("has ended\n")
                   == service.job.stderr.count("started engine"), "the engines to end")
        return jobs.descriptors(service.pid), jobs.private_kib(service.pid)
    early, late = run_jobs(10), run_jobs(JOBS - 10)
    print("descriptors and private KiB:", early, late)
    assert late[0] == early[0] and late[1] <= early[1] + 8
    assert service.end().count("started engine") == JOBS + JOBS // 10
