"""Installations outside the checkout, used with their source and build trees gone.

They are built without optimization, which takes a third of the time.
"""
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import RIGS, SOURCE, need, need_root, run

BENCH = ["--json", "-m", "8:8", "--only", "latency", "--rounds", "1"]
STEADY = SOURCE / "tests/launchers/steady.c"
# Root does it all as nobody, to show that none of it needs root.
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
# The compiler and CMake are newer than Debian's, so they may lie anywhere.
SYSTEM_PATH = ":".join([*(os.path.dirname(found) for found in map(shutil.which, ("cc", "cmake"))
                          if found), "/usr/sbin:/usr/bin:/sbin:/bin"])


class Home:
    """An ordinary user's folder and clean environment."""

    def __init__(self, path):
        self.path = path

    def give(self):
        if AS_USER:
            run("chown", "-R", "65534:65534", self.path)

    def shell(self, script, *arguments, timeout=60):
        return run(*AS_USER, "env", "-i", f"HOME={self.path}", f"TMPDIR={self.path}",
                   f"PATH={SYSTEM_PATH}", "bash", "-ec", script, "-", *arguments, cwd=self.path,
                   timeout=timeout).stdout


@pytest.fixture(scope="module")
def home():
    """Holds an installation in `moved`, made from a clone that is gone."""
    if not (SOURCE / ".git").exists():
        pytest.skip("the source is no git repository")
    with tempfile.TemporaryDirectory(prefix="lugger-home-") as folder:
        made = Home(Path(folder))
        run("git", "clone", "-q", "--depth=1", f"file://{SOURCE}", made.path / "clone")
        for file in (STEADY, RIGS / "launch"):
            shutil.copy(file, folder)
        shutil.copytree(SOURCE / "examples", made.path / "examples")
        made.give()
        made.shell("""
            meson setup clone/build clone --prefix ~/first -Dtests=disabled --buildtype=plain
            clone/tools/quickstart "$@" >quickstart.out
            meson install -C clone/build
            rm -r -f clone
            mv first moved""", *BENCH, timeout=400)
        yield made


def assert_compares(output):
    [latency] = json.loads(output[output.index("{"):])["results"]
    assert set(latency["values"]) == {"fabric", "lugger", "mpi-over-lugger", "native-mpi"}


def assert_carried(output):
    assert output.count("of 2 is done") == 2
    assert json.loads(output[output.index("{"):])["calls"]["p2p"]["carried"] > 0


RUN_STEADY = """mpicc.$1 steady.c -o steady
    ./launch $2+yield local 2 "$3" run --require --ranks-per-engine 1 --stats stats ./steady
    cat stats"""


def test_quickstart_prints_the_comparison(home):
    assert_compares((home.path / "quickstart.out").read_text())


def test_a_moved_installation_runs_bench(home):
    assert_compares(home.shell('moved/bin/lugger bench "$@"', *BENCH))


@pytest.mark.parametrize("abi, mpi", [("openmpi", "ompi"), ("mpich", "mpich")])
def test_a_moved_installation_runs_a_program(home, abi, mpi):
    assert_carried(home.shell(RUN_STEADY, abi, mpi, home.path / "moved/bin/lugger"))


LOAD_MODULE = "source /usr/share/modules/init/bash; module use {}; module load lugger\n"


def test_the_module_gives_the_command_and_its_page_also_through_a_link(home):
    need("/usr/bin/modulecmd", "man")
    home.shell("mkdir -p site/lugger; ln -s ~/moved/share/modulefiles/lugger/* site/lugger")
    for folder in ("moved/share/modulefiles", "site"):
        found = home.shell(LOAD_MODULE.format(folder) + "command -v lugger; man -w lugger; env")
        assert found.split()[:2] == [f"{home.path}/moved/bin/lugger",
                                     f"{home.path}/moved/share/man/man1/lugger.1"]
        assert "LD_PRELOAD" not in found


def test_cmake_builds_the_example_against_a_moved_installation(home):
    need("cmake")
    home.shell("""cmake -S examples -B example -DCMAKE_PREFIX_PATH=$HOME/moved
        cmake --build example
        LUGGER_RANKS_PER_ENGINE=1 ./launch ompi+yield local 2 example/ring""")


# What is written to /usr, /etc, /var and /run in here vanishes with the last process.
PRIVATE_SYSTEM = """
    mount -t tmpfs tmpfs /run
    for folder in /usr /etc /var; do
        mkdir -p /run/layers$folder/{upper,work}
        mount -t overlay -o lowerdir=$folder,upperdir=/run/layers$folder/upper \
            -o workdir=/run/layers$folder/work overlay $folder
    done
"""


def test_the_debian_package_installs_runs_and_purges(tmp_path):
    need_root()
    need("dpkg-buildpackage", "dh")
    if run("unshare", "--mount", "bash", "-ec", PRIVATE_SYSTEM, check=False).returncode != 0:
        pytest.skip("cannot mount a private /usr")
    run(SOURCE / "packaging/build-deb", tmp_path, timeout=400,
        env={"DEB_BUILD_OPTIONS": "noopt noautodbgsym", "PATH": SYSTEM_PATH})
    for file in (STEADY, RIGS / "launch"):
        shutil.copy(file, tmp_path)
    run("unshare", "--mount", "bash", "-ec", PRIVATE_SYSTEM + f"""
        dpkg --install lugger_*.deb
        lugger bench {' '.join(BENCH)} >bench.out
        ({RUN_STEADY}) >run.out
        luggerd --check-config /etc/lugger/luggerd.conf
        systemd-analyze verify --man=no /lib/systemd/system/luggerd.service
        pkg-config --exists lugger
        [ "$(systemctl is-enabled luggerd.socket)" = disabled ]
        dpkg --purge lugger
        find /run/layers/*/upper -name '*lugger*' ! -type c ! -path '*/var/*' >left.out
        """, "-", "openmpi", "ompi", "lugger", cwd=tmp_path, env={"PATH": SYSTEM_PATH})
    assert_compares((tmp_path / "bench.out").read_text())
    assert_carried((tmp_path / "run.out").read_text())
    assert (tmp_path / "left.out").read_text() == ""
