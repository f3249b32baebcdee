"""What holds for every end-to-end test: no process stays behind, and a skip is never silent."""
import os
import signal
import tempfile
import time
from pathlib import Path

import pytest

import harness
import jobs
import processes

SKIPPED = 77
GRACE_S = 6  # An engine notices the death of its ranks within 5 s.


def pytest_configure():
    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Meson's timeout.
    # It would list the address of every suppressed race, and search that list at each new one.
    os.environ["TSAN_OPTIONS"] = (f"suppressions={Path(__file__).with_name('tsan.supp')} "
                                  "suppress_equal_addresses=0")
    for name in [name for name in os.environ if name.startswith("LUGGER_")]:
        del os.environ[name]


def pytest_collection_modifyitems(items):
    """Under a sanitizer a `skipif` is not counted, since the plain build answers for it. A file
    may also list in SANITIZED parts of the only names that run there."""
    if harness.SANITIZER:
        items[:] = [item for item in items
                    if not any(mark.args[0] for mark in item.iter_markers("skipif"))
                    and any(part in item.name for part in getattr(item.module, "SANITIZED", [""]))]


def pytest_sessionfinish(session):
    processes.kill(processes.descendants())
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if session.exitstatus == 0 and not outcomes.get("passed"):
        session.exitstatus = SKIPPED


@pytest.fixture
def _testbeds():
    made = []
    yield made
    for bed in made:
        bed.down()


@pytest.fixture
def testbed(_testbeds):
    """testbed(HOSTS, RATE=None) makes a harness.Testbed that lasts until the test ends."""
    def make(hosts, rate=None):
        _testbeds.append(harness.Testbed(hosts, rate))
        return _testbeds[-1]
    return make


@pytest.fixture
def open_folder():
    """Like tmp_path, but every user may enter it."""
    with tempfile.TemporaryDirectory(prefix="lugger-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def serve(open_folder):
    """serve(CONFIG, HOST) starts a jobs.Service that lasts until the test ends."""
    made = []

    def make(config="", host=jobs.HERE):
        made.append(jobs.Service(open_folder, config, host))
        return made[-1]
    yield make
    for service in made:
        if service.job.process.poll() is None:
            service.end()


@pytest.fixture(autouse=True)
def _leaves_no_process(_testbeds):
    allowed = processes.descendants()
    yield
    allowed = allowed.union(*(bed.keepers for bed in _testbeds))
    deadline = time.monotonic() + GRACE_S * harness.SLOWDOWN
    while (left := processes.descendants() - allowed) and time.monotonic() < deadline:
        time.sleep(0.02)
    report = processes.describe(left)
    processes.kill(left)
    if left:
        pytest.fail(f"processes stayed behind:\n{report}", pytrace=False)
