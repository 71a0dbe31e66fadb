"""A service that something other than Coppice runs, in a cgroup of its own."""

import os
import signal

from . import processes
from .cgroups import ParentCgroup, folder_of
from .places import WORKER
from .waiting import until


class Service:
    def __init__(self, coppice):
        self.coppice = coppice
        self.cgroup = ParentCgroup(f"coppice-test-{coppice.folder.name}-service")
        coppice.parent_cgroups.insert(0, self.cgroup)
        self.pid_file = coppice.folder / "service.pid"
        self.process = None

    def start(self, argv, **options):
        """Returns its pid, once that is in its pid file."""
        self.process = self.coppice.spawn([WORKER, *self.cgroup.create(), "exec", *argv], **options)
        # Within an exec, a process shows its parent's command line, and then none.
        until(lambda: (command := processes.command(self.pid)) and "exec" not in command
              and command != processes.command(os.getpid()))
        self.pid_file.write_text(f"{self.pid}\n")
        return self.pid

    @property
    def pid(self):
        return self.process.pid

    def place(self, way):
        """The value of `attach` that finds it this way."""
        if way == "cgroup":
            assert folder_of(self.pid) in self.cgroup.folders
            return {way: folder_of(self.pid)}
        return {way: self.pid if way == "pid" else self.pid_file}

    def state(self):
        """All that a guest must leave as it is."""
        pids = [self.pid, *processes.descendants(self.pid)]
        return {pid: [processes.read(pid, name) for name in ("cgroup", "limits", "oom_score_adj")]
                + [processes.status(pid)["TracerPid"]] for pid in pids}

    def stop(self):
        if self.process and self.process.returncode is None:
            pids = processes.descendants(self.pid)
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
            processes.kill(*pids)
