"""A wrapped command on a real pseudo-terminal."""

import fcntl
import os
import re
import select
import shlex
import struct
import termios

import pytest

from harness import PATIENCE, processes, until
from harness.wrapping import NAMESPACE, PATHS, Wrap, default_signals

CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
SHOUT = ["sh", "-c", "echo pid=$$.; exec sed -u 's/.*/<&>/'"]


class Pty:
    """A session of its own, with this program as its leader."""

    def __init__(self, coppice, argv):
        def take_terminal():
            default_signals()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self.fd, self.theirs = os.openpty()
        self.unread = ""
        self.leader = coppice.spawn(
            argv, stdin=self.theirs, stdout=self.theirs, stderr=self.theirs,
            preexec_fn=take_terminal, env={**coppice.environment, "TERM": "dumb", "PS1": "ready> "})

    def type(self, text):
        os.write(self.fd, text.encode())

    def shows(self, pattern):
        __tracebackhide__ = True
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.fd], [], [], PATIENCE)[0], f"no {pattern} in {self.unread!r}"
            self.unread += os.read(self.fd, 4096).decode()
        self.unread = self.unread[match.end():]
        return match

    def pid(self):
        return int(self.shows(r"pid=(\d+)\.")[1])

    def echoes(self, word):
        self.type(word + "\n")
        self.shows(f"<{word}>")

    def last_status(self):
        self.shows("ready> ")
        self.type("echo status=$?.\n")
        return int(self.shows(r"status=(\d+)\.")[1])


@pytest.fixture(params=PATHS)
def wrapped(coppice, request):
    return lambda command, *flags: [*Wrap(coppice, request.param).words, *flags, "--", *command]


@pytest.fixture
def shell(coppice):
    terminal = Pty(coppice, ["bash", "--norc", "--noediting", "-i", "-b"])
    terminal.shows("ready> ")
    terminal.run = lambda argv, end="": terminal.type(f"{shlex.join(argv)} {end}\n")
    return terminal


def test_ctrl_c_reaches_the_command_once(shell, wrapped):
    shell.run(wrapped(["/usr/bin/python3", "-ISc", """import os, signal as s; \\
        s.pthread_sigmask(s.SIG_BLOCK, [2]); print(f"pid={os.getpid()}."); s.sigwait([2]); \\
        os._exit(9 if s.sigtimedwait([2], 0.3) else 0)"""]))
    shell.pid()
    shell.type(CTRL_C)
    shell.unread = ""
    assert shell.last_status() == 0
    shell.run(wrapped(SHOUT))
    shell.echoes("hello")
    shell.type(CTRL_C)
    assert shell.last_status() == 130


@pytest.mark.parametrize("script", [[], ["sh", "-c", '"$@"; exit', "sh"]], ids=["alone", "script"])
def test_ctrl_z_bg_and_fg(shell, wrapped, script):
    shell.run(script + wrapped(SHOUT))
    pid = shell.pid()
    for resume in "fg", "bg", "fg":
        shell.echoes("before")
        shell.type(CTRL_Z)
        shell.shows("Stopped")
        assert processes.stat(pid)[0] == "T"
        if resume == "bg":
            shell.type("bg\n")
            shell.shows("Stopped")  # by its read of the terminal
        shell.type("fg\n")
        until(lambda: os.tcgetpgrp(shell.fd) == pid and processes.stat(pid)[0] != "T")
    shell.unread = ""
    shell.type(CTRL_D)
    assert shell.last_status() == 0


def test_a_background_job_leaves_the_terminal_alone_until_fg(coppice, shell, wrapped):
    os.mkfifo(coppice.folder / "gate")
    shell.run(wrapped(["sh", "-c", "echo pid=$$.; read _ <gate; exec sed -u 's/.*/<&>/'"]), "&")
    pid = shell.pid()
    assert os.tcgetpgrp(shell.fd) == shell.leader.pid
    shell.type("fg\n")
    until(lambda: os.tcgetpgrp(shell.fd) != shell.leader.pid)
    (coppice.folder / "gate").write_text("\n")
    shell.echoes("hello")
    assert os.tcgetpgrp(shell.fd) == pid
    shell.type(CTRL_D)
    assert shell.last_status() == 0


def test_a_command_that_suspends_itself_gives_the_shell_back(shell, wrapped):
    shell.run(wrapped(["sh", "-c", "kill -STOP $$; exit 4"]))
    shell.shows("Stopped")
    shell.shows("ready> ")
    shell.type("fg\n")
    assert shell.last_status() == 4


def test_a_script_has_the_terminal_again_afterwards(coppice, wrapped):
    terminal = Pty(coppice, ["sh", "-c", f'"$@"; {shlex.join(SHOUT)}', "sh", *wrapped(["true"])])
    terminal.pid()
    terminal.echoes("hello")


@pytest.mark.parametrize("before", [[], pytest.param(NAMESPACE, marks=pytest.mark.root)],
                         ids=["leader", "pid1"])
def test_with_no_shell_above_it_ctrl_z_does_not_hang_the_terminal(coppice, wrapped, before):
    # As `docker run -it` does, give PID 1 a session of its own.
    terminal = Pty(coppice, [*before, *(["setsid", "-c"] if before else []), *wrapped(SHOUT)])
    terminal.pid()
    terminal.echoes("before")
    terminal.type(CTRL_Z)
    terminal.shows(r"\^Z")
    terminal.echoes("after")
    terminal.type(CTRL_C)
    assert terminal.leader.wait(PATIENCE) == 130


def test_the_command_learns_of_a_new_window_size(coppice, wrapped):
    terminal = Pty(coppice, wrapped(
        ["sh", "-c", "trap 'stty size; exit' WINCH; sleep 600 & echo pid=$$.; wait"]))
    terminal.pid()
    fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    terminal.shows("31 97")
    terminal.leader.wait(PATIENCE)


def test_a_hang_up_ends_the_command(coppice, wrapped):
    terminal = Pty(coppice, wrapped(["sh", "-c", "echo pid=$$.; exec sleep 600"]))
    terminal.pid()
    os.close(terminal.fd)
    assert terminal.leader.wait(PATIENCE) == 129


def test_a_replacement_gets_the_terminal(coppice):
    terminal = Pty(coppice, [*Wrap(coppice, "plain").words, "--socket", coppice.socket,
                             "--set", "start.ready=100ms", "--", *SHOUT])
    first = terminal.pid()
    coppice.ready("main")
    coppice.cli("recycle", "main")
    assert terminal.pid() != first
    terminal.echoes("hello")
    terminal.type(CTRL_C)
    assert terminal.leader.wait(PATIENCE) == 130
