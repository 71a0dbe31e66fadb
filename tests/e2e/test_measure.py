"""`coppice measure`: what it reports, and that the job cannot tell it is there."""

import contextlib
import csv
import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import sys
import termios
import time
from html.parser import HTMLParser
from subprocess import PIPE, STDOUT

import pytest
from harness import COPPICE, MIB, PATIENCE, SOURCE, WORKER, processes, until, worker


class Measure:
    def __init__(self, coppice, mode):
        self.coppice = coppice
        self.flags = ["--report", "report.json", "--cgroups", "off" if mode == "none" else "auto"]

    def start(self, command, *flags, launcher=(), **options):
        argv = worker(command) if isinstance(command, str) else command
        self.process = self.coppice.spawn(
            [*launcher, COPPICE, "measure", *self.flags, *flags, "--", *argv], **options)
        return self.process

    def finish(self, expect=0):
        """Waits for the end, checks that nothing is left, and returns the report."""
        assert self.process.wait(PATIENCE) == expect
        assert self.coppice.strays() == {}
        assert self.coppice.groups() == []
        return json.loads(self.coppice.read("report.json") or "null")

    def __call__(self, command, *flags, expect=0, **options):
        self.start(command, *flags, **options)
        return self.finish(expect)


@pytest.fixture
def measure(coppice, mode):
    return Measure(coppice, mode)


def shell(script):
    return ["sh", "-c", script]


@pytest.mark.contract
def test_the_peak_is_of_the_whole_tree_with_shared_pages_counted_once(measure, coppice, mode):
    child = "[ allocate 10M say up await go exit 0 ]"
    measure.start(f"allocate 40M fork {child} fork {child} escape {child} await go exit 0")
    coppice.lines("stdout", 3)
    time.sleep(1)  # sampling cannot be seen from outside
    coppice.touch("go")
    report = measure.finish()
    assert 68 * MIB < report["peak_memory_bytes"] < 90 * MIB  # summed RSS is 190
    assert report["cgroups"] == mode
    assert report["peak_processes"] in (4, 5)
    assert {(each["first_process"], each["processes"]) for each in report["holders"]} == {
        (True, 1), (False, 3)}
    assert report["suggested_ceiling_bytes"] > report["peak_memory_bytes"] * 1.25
    assert "Peak memory" in coppice.read("stderr")


def test_commands_that_differ_only_in_a_long_number_are_one_holder(measure):
    step = f"{WORKER} allocate 5M sleep 100 say {'-' * 60} job-$n/step-7"
    measure(shell(f"for n in 1001 1002 1003; do {step} & done; exec {WORKER} leak 20M 99M"),
            "--memory-max", "60M", expect=137)
    assert re.search(r"3 processes .*test-worker.*\.\.\..* job-\*/step-7$",
                     measure.coppice.read("stderr"), re.M)


@pytest.mark.contract
def test_cpu_time_includes_orphans(measure):
    spin = "import time\nwhile time.process_time() < 0.3: pass"
    report = measure(shell(f"('{sys.executable}' -c '{spin}' &) | cat"))
    assert 0.29 < report["cpu_seconds"] <= report["wall_seconds"] * os.cpu_count()


@pytest.mark.contract
def test_at_its_ceiling_the_job_is_recorded_and_ended(measure, coppice):
    report = measure("ignore-term escape [ ignore-term sleep 100 ] leak 40M 300M sleep 100",
                     "--memory-max", "40M", expect=137)
    assert (report["hit_ceiling"], report["exit_status"]) == (True, 137)
    assert 40 * MIB <= report["peak_memory_bytes"] < 200 * MIB
    assert report["holders"][0]["first_process"]
    assert report["suggested_ceiling_bytes"] is None
    assert "ended at its ceiling of 40 MiB" in coppice.read("stderr")


@pytest.mark.cgroups
def test_a_job_that_outruns_the_samples_is_stopped_by_the_kernel(measure, coppice):
    process = measure.start("say $$ await go allocate 100M sleep 100", "--memory-max", "20M")
    job = int(coppice.lines("stdout")[0])
    process.send_signal(signal.SIGSTOP)
    coppice.touch("go")
    until(lambda: not processes.alive(job))
    process.send_signal(signal.SIGCONT)
    assert measure.finish(137)["hit_ceiling"]


@pytest.mark.contract
def test_what_outlives_the_job_is_ended_and_counted(measure):
    report = measure("escape [ sleep 100 ] exit 3", expect=3)
    assert (report["exit_status"], report["leftover_processes"]) == (3, 1)


@pytest.mark.parametrize("stdout", ["file", "pipe"])
def test_jumps_come_with_the_lines_before_them(measure, stdout):
    report = measure("say small allocate 10M sleep 0.5 say large sleep 0.5 allocate 60M sleep 0.5 "
                     "exit 0",
                     **({"stdout": PIPE} if stdout == "pipe" else {}))
    assert report["jumps"][0]["lines_before"] == ["small", "large"]
    assert report["jumps"][0]["growth_bytes"] > 20 * MIB


@pytest.mark.parametrize("command, status", [
    ("exit 42", 42), ("crash", 128 + signal.SIGSEGV), (["no-such-program"], 127), (["/"], 126)])
def test_the_exit_status_is_the_jobs(measure, command, status):
    measure(command, expect=status)


@pytest.mark.parametrize("flags, cause", [
    (["--memory-max", "512"], "--memory-max"),
    (["--report", "report.txt"], ".json, .csv or .html"),
    (["--report", "nowhere/report.csv"], "cannot write nowhere/report.csv"),
    (["--cgroups", "v3"], "auto, required or off")])
def test_a_bad_flag_is_refused_before_the_job_runs(measure, coppice, flags, cause):
    assert measure("say ran", *flags, expect=125) is None
    assert cause in coppice.read("stderr")
    assert coppice.read("stdout") == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_forwarded(measure, coppice, number):
    process = measure.start(f"stop-on {number:d} on-stop [ exit 7 ] say up sleep 100")
    coppice.lines("stdout")
    process.send_signal(number)
    measure.finish(7)


def test_under_nohup_a_hang_up_does_not_end_the_job(measure, coppice):
    process = measure.start("say up await go exit 5", launcher=[shutil.which("nohup")])
    coppice.lines("stdout")
    os.killpg(process.pid, signal.SIGHUP)
    coppice.touch("go")
    measure.finish(5)


def test_bytes_pass_unchanged_and_the_streams_stay_apart(measure):
    sent = os.urandom(3 * MIB)
    process = measure.start(shell("cat; echo aside >&2"), stdin=PIPE, stdout=PIPE, stderr=PIPE)
    out, err = process.communicate(sent, PATIENCE)
    assert out == sent
    assert err.startswith(b"aside\ncoppice: sh exited with status 0\n")


def test_streams_that_were_joined_keep_their_order(measure):
    process = measure.start(shell("for n in $(seq 500); do echo $n; echo $n >&2; done"),
                            stdout=PIPE, stderr=STDOUT)
    lines = process.communicate(timeout=PATIENCE)[0].splitlines()
    assert list(map(int, lines[:1000])) == sorted(2 * list(range(1, 501)))


def test_files_and_other_descriptors_are_handed_on(measure, coppice):
    with open(coppice.folder / "extra", "w") as extra:
        measure(shell(f"test -f /dev/stdout && echo here >/dev/fd/{extra.fileno()}"),
                pass_fds=[extra.fileno()])
    assert coppice.read("extra") == "here\n"


def test_a_reader_that_leaves_gives_the_job_its_sigpipe(measure):
    process = measure.start(["yes"], stdout=PIPE)
    process.stdout.readline()
    process.stdout.close()
    measure.finish(128 + signal.SIGPIPE)


def test_a_reader_that_stalls_does_not_lift_the_ceiling(measure, coppice):
    process = measure.start("say $$ fork [ count 100000 100 0 ] leak 40M 300M sleep 100",
                            "--memory-max", "40M", stdout=PIPE)
    job = int(process.stdout.readline())
    until(lambda: not processes.alive(job))
    process.communicate(timeout=PATIENCE)
    measure.finish(137)


AT_A_TERMINAL = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH, signal.SIGINT})
print(os.isatty(0), os.isatty(1), os.isatty(2), os.get_terminal_size(1).columns)
while os.get_terminal_size(1).columns == 80:
    signal.sigwait({signal.SIGWINCH})
print("resized", input(), file=sys.stderr)
signal.sigwait({signal.SIGINT})
sys.exit(9 if signal.sigtimedwait({signal.SIGINT}, 0.3) else 0)
"""


def test_a_terminal_stays_a_terminal(measure):
    keyboard, terminal = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return text in screen

    with contextlib.ExitStack() as stack:
        for fd in keyboard, terminal:
            stack.callback(os.close, fd)
        termios.tcsetwinsize(terminal, (24, 80))
        measure.start([sys.executable, "-c", AT_A_TERMINAL], stdin=terminal, stdout=terminal,
                      stderr=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        until(lambda: shows(b"True True True 80\r\n"))
        termios.tcsetwinsize(terminal, (24, 100))
        os.write(keyboard, b"typed\n")
        until(lambda: shows(b"resized typed\r\n"))
        os.write(keyboard, b"\x03")
        measure.finish(0)  # and not 9: Ctrl-C came once


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_jobs_text_stays_text_in_every_report(measure, coppice):
    markup = "</title><script>a&amp;b</script><img src=x>"
    report = measure([*worker("say"), markup + "\x1b]0;\udcff\a",
                      *worker("sleep 0.3 allocate 30M sleep 0.5 exit 0")[1:]],
                     "--report", "page.html", "--report", "timeline.CSV")
    page = Page((coppice.folder / "page.html").read_text())
    assert "svg" in page.tags and not page.tags & {"script", "img", "link"}
    assert markup + r"\x1b]0;\xff\x07" in page.text
    assert report["jumps"][0]["lines_before"] == [markup + r"\x1b]0;\xff\x07"]
    assert "\x1b" not in coppice.read("stderr")
    rows = list(csv.DictReader(coppice.lines("timeline.CSV")))
    assert max(int(row["bytes"]) for row in rows) == report["peak_memory_bytes"]


def test_the_ansible_example(coppice):
    environment = {**coppice.environment, "COPPICE": COPPICE, "HOSTS": "3",
                   "ANSIBLE_REMOTE_TEMP": str(coppice.folder)}
    run = coppice.spawn([SOURCE / "examples/ansible-profile/run"], env=environment)
    assert run.wait(3 * PATIENCE) == 0
    assert coppice.read("stdout").count("failed=0") == 3
    report = json.loads(coppice.read("profile.json"))
    assert report["peak_processes"] > 3
    assert any("ansible-playbook" in holder["command"] for holder in report["holders"])
    assert any("TASK [" in line for jump in report["jumps"] for line in jump["lines_before"])
