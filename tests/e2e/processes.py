"""The processes that this test run started. It adopts orphans, so that none can slip away."""
import contextlib
import ctypes
import os
import signal
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "prctl(PR_SET_CHILD_SUBREAPER)")


def _read(pid, entry):
    try:
        return Path(f"/proc/{pid}/{entry}").read_text(errors="replace")
    except OSError:
        return ""


def name(pid):
    return _read(pid, "comm").strip()


def state(pid):
    """The kernel's letter, such as R, S or T; Z for a process that has ended."""
    return (_read(pid, "stat").rpartition(")")[2].split() or ["Z"])[0]


def descendants():
    """The ids of this process's live descendants."""
    children = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        fields = _read(pid, "stat").rpartition(")")[2].split()
        if fields:
            children.setdefault(int(fields[1]), []).append(pid)
    found = list(children.get(os.getpid(), []))
    for pid in found:
        found += children.pop(pid, [])
    return {pid for pid in found if state(pid) != "Z"}


def describe(pids):
    return "".join(f"{pid} {state(pid)} {_read(pid, 'wchan')}: "
                   + _read(pid, "cmdline").replace("\0", " ") + "\n" for pid in sorted(pids))


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
