"""What a person sees in a real terminal: top, colour, progress and completion."""

import re

import pytest

from harness import BIN, TIMEOUT, SOURCE, output_of, pool, until, worker

COMPLETIONS = SOURCE / "etc/completions"


class Terminal:
    """A shell in a tmux of its own."""

    def __init__(self, coppice, shell):
        self.environment = {**coppice.client_environment(), "PS1": "$ ", "PROMPT": "$ "}
        self.environment["PATH"] += f":{BIN}"
        self.client = ["tmux", "-u", "-f", "/dev/null", "-S", coppice.folder / "tmux"]
        self.server = coppice.spawn([*self.client, "-D"], env=self.environment)
        until((coppice.folder / "tmux").exists)
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", coppice.folder, *shell)
        self.shows(r"^\$")

    def tmux(self, *arguments):
        return output_of(*self.client, *arguments, env=self.environment)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, pattern):
        __tracebackhide__ = True
        try:
            until(lambda: re.search(pattern, self.screen(), re.M))
        except AssertionError:
            pytest.fail(f"no {pattern!r} in:\n{self.screen()}")

    def run(self, line):
        """Clears the screen, and returns it with its colours once the line has run."""
        self.press(f"clear; {line}; echo status=$?", "Enter")
        self.shows(r"^status=\d+\n\$\s*\Z")
        shown = self.screen("-e")
        self.press("clear", "Enter")
        self.shows(r"\A\$\s*\Z")
        return shown


@pytest.fixture
def open_terminal(coppice):
    opened = []

    def open_one(shell=("bash", "--norc")):
        opened.append(Terminal(coppice, shell))
        return opened[-1]

    yield open_one
    for terminal in opened:
        terminal.tmux("kill-server")
        terminal.server.wait(TIMEOUT)
    until(lambda: not any(re.search("bash|zsh", str(each)) for each in coppice.strays().values()))


def test_watch_shows_the_live_view_and_ends_with_it(coppice, outsider, open_terminal):
    pid = outsider.start(worker("allocate 30M"))
    terminal = open_terminal()
    terminal.press(f"coppice watch --socket control.sock --pid {pid}; echo status=$?", "Enter")
    terminal.shows(r"^. main:0 +ready .* 3\d(\.\d)? MiB")
    terminal.press("q")
    terminal.shows("^status=0")
    assert not coppice.socket.exists() and outsider.process.poll() is None
    assert "cannot" in terminal.run(f"coppice watch --socket /proc/none/sock --pid {pid}")


def test_top_sorts_explains_recycles_resizes_and_gives_the_terminal_back(coppice, open_terminal):
    limit = {"recycle_at": "100M"}
    coppice.run(a=pool(memory=limit), b=pool("allocate 50M ready", memory=limit))
    untouched, recycled = coppice.ready("a"), coppice.ready("b")
    terminal = open_terminal()
    terminal.press("stty -g >before; coppice top --interval 100ms", "Enter")
    terminal.shows(r"^  b:0 +ready .* MiB  ■+·+ +\d+%")
    terminal.press("s", "Down")
    terminal.shows(r"^> b:0 .*\n a ")
    terminal.press("Enter")
    terminal.shows(r"^  memory +healthy")
    terminal.press("q", "r")
    terminal.shows(r"^Recycle b:0\? \(y/n\)")
    terminal.press("y")
    terminal.shows("b:0 has been recycled")
    terminal.shows(r"^\d\d:\d\d:\d\dZ +recycle +b:0")
    [pid] = coppice.ready("b", without=recycled)
    assert coppice.pids("a") == untouched

    terminal.tmux("resize-window", "-x", "150", "-y", "10")
    terminal.shows(rf"^> b:0 +ready +{pid} .* 100 MiB")
    coppice.kill_daemon()
    terminal.shows("1 daemon restart")
    terminal.press("C-c")
    terminal.shows(r"coppice top.*\n+\$")
    assert "status=0" in terminal.run('[ "$(stty -g)" = "$(cat before)" ]')


def test_colour_is_for_a_terminal_unless_no_color_is_set(coppice, open_terminal):
    coppice.run(web=pool())
    coppice.ready("web")
    terminal = open_terminal()
    assert "\x1b[32mrunning" in terminal.run("coppice status")
    for line in "NO_COLOR=1 coppice status", "coppice status | cat":
        shown = terminal.run(line)
        assert "running" in shown and "\x1b" not in shown


def test_progress_shows_while_a_command_waits_and_then_goes(coppice, open_terminal):
    coppice.run(web=pool("await go ready", workers=2, autostart=False))
    terminal = open_terminal()
    terminal.press("coppice start web", "Enter")
    terminal.shows(r"^start \(\d+s\)  2 starting$")
    coppice.touch("go")
    terminal.shows(r"coppice start web\nweb is ready\n\$")


@pytest.mark.parametrize("shell, setup", [
    (("bash", "--norc"), f"source {COMPLETIONS}/bash/coppice"),
    (("zsh", "-f"), f"fpath=({COMPLETIONS}/zsh $fpath); autoload compinit; compinit -uD"),
], ids=["bash", "zsh"])
def test_completion_knows_commands_options_pools_slots_and_files(coppice, open_terminal, shell,
                                                                 setup):
    coppice.run(website=pool(), mail=pool())
    terminal = open_terminal(shell)
    terminal.run(setup)
    terminal.press("coppice recy", "Tab", "--no", "Tab", "-c coppice.t", "Tab", "w", "Tab")
    terminal.shows(r"^\$ coppice recycle --no-wait -c coppice.toml website$")
    terminal.press("C-u", "coppice signal WI", "Tab", "mail:", "Tab")
    terminal.shows(r"^\$ coppice signal WINCH mail:0$")
