"""What /proc says about processes."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path


def stat(pid):
    """The fields from the state on, or none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def alive(pid):
    return stat(pid)[:1] not in ([], ["Z"], ["X"])


def descendants(root):
    children = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if fields := stat(pid):
            children.setdefault(int(fields[1]), []).append(pid)
    found = [root]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]


def kib(pid, file, key):
    with suppress(OSError):
        if match := re.search(rf"^{key}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M):
            return int(match[1])
    return 0


def pss_mib(pids):
    return sum(kib(pid, "smaps_rollup", "Pss") for pid in pids) / 1024


def cpu_seconds(pids):
    """For each pid: the run time of all its threads, and of the children that it has reaped."""
    used = {}
    for pid in pids:
        with suppress(OSError, IndexError):
            # The id of a process's CPU clock, which also counts the threads that have ended.
            own = time.clock_gettime(~pid << 3 | 2)
            used[pid] = own + sum(map(int, stat(pid)[13:15])) / os.sysconf("SC_CLK_TCK")
    return used


def cpu_since(before):
    return sum(seconds - before[pid] for pid, seconds in cpu_seconds(before).items())


def until(done, timeout, step=0.02):
    """False if the time runs out."""
    deadline = time.monotonic() + timeout
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(step)
    return True
