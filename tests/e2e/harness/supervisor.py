"""Runs one supervisor in a folder of its own, and checks that it leaves nothing behind."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from . import processes
from .cgroups import ParentCgroup
from .control import Control, Refused
from .places import COPPICE, WORKER
from .policy import toml_table
from .waiting import TIMEOUT, until


class Supervisor(Control):
    def __init__(self, mode):
        # The path is short because a socket's must be. Workers of other users need the mode.
        self.folder = Path(tempfile.mkdtemp(prefix="cop-", dir="/tmp"))
        self.folder.chmod(0o755)
        reports = f"log_path={self.folder}/sanitizer"
        super().__init__(self.folder / "control.sock", {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8",
            "ASAN_OPTIONS": reports, "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1"})
        self.policy = self.folder / "coppice.toml"
        self.state_dir = self.folder / "state"
        self.settings = {"socket": self.socket, "state_dir": self.state_dir,
                         "cgroups": "off" if mode == "none" else "auto"}
        self.program = COPPICE
        self.launcher = []  # words before the program, such as worker("deny clone3 38 exec")
        self.keeper = None
        self.daemon_kills = 0
        self.test_failed = False
        self.parent_cgroups = [ParentCgroup(f"coppice-test-{self.folder.name}")]
        self._spawned = []
        self._earlier_children = set(processes.children(os.getpid()))

    # Files. Workers start in the folder, so a bare name means the same to them and to a test.

    def write(self, **pools):
        tables = [toml_table(f"pool.{name}", keys) for name, keys in pools.items()]
        draft = self.folder / "draft"
        draft.write_text("\n".join([toml_table("supervisor", self.settings), *tables]))
        draft.replace(self.policy)

    def put(self, name, text, mode=0o644):
        """Writes a file, in new folders if need be, and returns its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def touch(self, name):
        (self.folder / name).touch()

    def read(self, name):
        """Empty if there is no such file. "stdout" and "stderr" are the supervisor's."""
        try:
            return (self.folder / name).read_text(errors="replace")
        except FileNotFoundError:
            return ""

    def lines(self, name, at_least=1):
        """Waits until the file has `at_least` whole lines, and returns them all."""
        __tracebackhide__ = True
        until(lambda: self.read(name).count("\n") >= at_least)
        return self.read(name).split("\n")[:-1]

    # Processes

    def spawn(self, argv, **options):
        """Starts any program in the supervisor's cgroup. It is killed when the test ends."""
        if self.parent_cgroups[-1].refuses_processes():
            name = f"coppice-test-{self.folder.name}-{len(self.parent_cgroups)}"
            self.parent_cgroups.append(ParentCgroup(name))
        with open(self.folder / "stdout", "ab") as out, open(self.folder / "stderr", "ab") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err,
                       "env": self.environment, "cwd": self.folder, "start_new_session": True,
                       **options}
            process = subprocess.Popen(
                [WORKER, *self.parent_cgroups[-1].create(), "exec", *map(str, argv)], **options)
        self._spawned.append(process)
        return process

    def launch(self, **options):
        """Starts `coppice run` on the policy as written, and does not wait."""
        self.daemon_kills = 0
        self.keeper = self.spawn([*self.launcher, self.program, "run", "-c", self.policy],
                                 **options)

    def start(self, **options):
        self.launch(**options)
        self.answers()

    def run(self, **pools):
        """Writes the policy, starts, and waits for the control socket to answer."""
        self.write(**pools)
        self.start()

    def wrap(self, command, *flags):
        """As run(), for `coppice wrap`. The pool is "main"."""
        self.keeper = self.spawn([self.program, "wrap", "--socket", self.socket, *flags, "--",
                                  *command])
        self.answers()

    def watch(self, *flags):
        """As run(), for `coppice watch`. The pool is "main"."""
        self.keeper = self.spawn([*self.launcher, self.program, "watch", "--socket", self.socket,
                                  *flags])
        self.answers()

    def answers(self, not_from=None):
        """Waits until a daemon answers whose pid is not `not_from`."""
        def daemon():
            assert self.keeper.poll() is None, f"coppice exited with {self.keeper.returncode}"
            with contextlib.suppress(OSError):
                return self.supervisor()["pid"] != not_from

        until(daemon)

    def daemons(self):
        """The daemon's pid from /proc, as a list. It is found before its socket answers."""
        return [pid for pid in processes.children(self.keeper.pid)
                if processes.status(pid).get("Threads", "1") != "1"  # a new worker has only one
                and processes.command(pid)[:1] == [str(self.program)]]

    def await_files(self):
        """Waits for the state files to catch up. The journal is read after all earlier writes."""
        self.ask("events", limit=1)

    def kill_daemon(self):
        """Returns once the next one answers."""
        self.await_files()
        daemon = self.supervisor()["pid"]
        assert processes.parent(daemon) == self.keeper.pid
        self.daemon_kills += 1
        os.kill(daemon, signal.SIGKILL)
        self.answers(not_from=daemon)

    def kill_all(self):
        """Kills the keeper and the daemon together, and none of the workers."""
        self.await_files()
        daemon = self.supervisor()["pid"]
        assert processes.parent(daemon) == self.keeper.pid
        processes.suspend(daemon)  # so that it cannot act on the keeper's death
        self.keeper.kill()
        self.keeper.wait()
        processes.kill(daemon)

    def exit_status(self):
        return self.keeper.wait(TIMEOUT)

    def stop(self):
        restarts = self.supervisor()["daemon_restarts"]
        self.keeper.terminate()
        assert self.exit_status() == 0
        assert restarts <= self.daemon_kills, "the daemon died unasked"

    def strays(self):
        """The live processes that descend from this test, less those that it spawned itself."""
        known = {process.pid for process in self._spawned}
        ours = set(processes.children(os.getpid())) - self._earlier_children
        found = [pid for top in ours for pid in [top, *processes.descendants(top)]]
        return {pid: processes.command(pid) for pid in found
                if pid not in known and processes.alive(pid)}

    def groups(self):
        """The cgroups that the supervisor has made."""
        return [group for cgroup in self.parent_cgroups for group in cgroup.groups()]

    # The end of a test

    def sanitizer_reports(self):
        # GCC's UBSan ignores log_path when ASan is linked too, and writes to stderr.
        inline = re.findall(r".*: runtime error: .*", self.read("stderr"))
        return inline + [path.read_text() for path in self.folder.glob("sanitizer.*")]

    def diagnosis(self):
        sections = {name: self.read(name)[-6000:] for name in ("coppice.toml", "stderr", "stdout")}
        sections["sanitizer"] = "\n".join(self.sanitizer_reports())
        sections["processes"] = "\n".join(
            f"{pid} {' '.join(words)[:200]}" for pid, words in self.strays().items())[:6000]
        with contextlib.suppress(OSError, Refused):
            sections["status"] = json.dumps(self.ask("status"))[:6000]
        return [(f"coppice: {name}", text) for name, text in sections.items() if text]

    def close(self):
        try:
            if not self.test_failed:
                self._check_clean_stop()
        except Exception:
            for title, text in self.diagnosis():
                print(f"--- {title}\n{text}")
            raise
        finally:
            self._clean_up()

    def _check_clean_stop(self):
        if self.keeper and self.keeper.returncode is None:
            self.stop()
        if self.keeper and self.keeper.returncode >= 0:
            assert self.strays() == {}, "processes outlived the supervisor"
            assert self.groups() == [], "cgroups outlived the supervisor"
        assert self.sanitizer_reports() == []

    def _clean_up(self):
        for process in self._spawned:
            process.kill()
            process.wait()
        for cgroup in self.parent_cgroups:
            cgroup.thaw()
        processes.end_children(spared=self._earlier_children)
        for cgroup in self.parent_cgroups:
            cgroup.remove()
        shutil.rmtree(self.folder)
