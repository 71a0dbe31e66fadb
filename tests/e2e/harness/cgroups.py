"""Each supervisor starts in a new cgroup beneath ours, so a test can list those that it makes."""

import contextlib
import os
from pathlib import Path

from . import processes
from .waiting import until

V1_CONTROLLERS = {"memory", "cpu", "cpuacct", "pids", "freezer"}


def _mounts():
    found = {}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        kind, _, options = fields[fields.index("-") + 1:]
        if kind in ("cgroup", "cgroup2"):
            names = V1_CONTROLLERS & set(options.split(",")) if kind == "cgroup" else [""]
            found.update({name: (fields[3], Path(fields[4])) for name in names})
    return found


MOUNTS = _mounts()


def folders_of(pid):
    """A process's cgroup folders by v1 controller. The v2 one is under ""."""
    found = {}
    for line in processes.read(pid, "cgroup").splitlines():
        _, names, path = line.split(":", 2)
        for name in MOUNTS.keys() & names.split(","):
            root, mount = MOUNTS[name]
            found[name] = mount / os.path.relpath(path, root)
    return found


def folder_of(pid, controller="memory"):
    folders = folders_of(pid)
    return folders.get(controller) or folders[""]


def memory_limit(folder):
    """In bytes, or None if the cgroup has no limit."""
    v1 = folder / "memory.limit_in_bytes"
    text = (v1 if v1.exists() else folder / "memory.max").read_text()
    return int(text) if text != "max\n" and int(text) < 1 << 60 else None


OURS = {name: path for name, path in folders_of("self").items() if os.access(path, os.W_OK)}


def _kernel_mode():
    if "memory" in OURS:
        return "v1"
    if "" in OURS and "memory" in (OURS[""] / "cgroup.subtree_control").read_text():
        return "v2"
    return "none"


KERNEL_MODE = _kernel_mode()


class ParentCgroup:
    """The cgroup that a supervisor starts in. It has one folder in each hierarchy."""

    def __init__(self, name):
        parents = set() if KERNEL_MODE == "none" else set(OURS.values())
        self.folders = [parent / name for parent in parents]

    def create(self):
        """Makes the folders, and returns the test worker's steps for moving itself into them."""
        steps = []
        for folder in self.folders:
            folder.mkdir(exist_ok=True)
            members = "tasks" if (folder / "tasks").exists() else "cgroup.procs"
            steps += ["append", str(folder / members), "0"]
        return steps

    def limit_memory(self, size):
        """Makes it a small container."""
        self.create()
        for folder in self.folders:
            for limit in folder / "memory.max", folder / "memory.limit_in_bytes":
                if limit.exists():
                    limit.write_text(size)

    def refuses_processes(self):
        """A v2 cgroup that gives controllers to its children takes no process."""
        controls = (folder / "cgroup.subtree_control" for folder in self.folders)
        return any(path.exists() and path.read_text().strip() for path in controls)

    def groups(self):
        """The cgroups beneath it, deepest first."""
        return [Path(path) for folder in self.folders
                for path, _, _ in os.walk(folder, topdown=False) if Path(path) != folder]

    def thaw(self):
        for group in self.groups():
            with contextlib.suppress(OSError), open(group / "freezer.state", "r+") as state:
                state.write("THAWED")

    def remove(self):
        for group in self.groups() + self.folders:
            until(lambda: _removed(group))


def _removed(group):
    with contextlib.suppress(OSError):  # busy until its last process has been reaped
        group.rmdir()
    return not group.exists()
