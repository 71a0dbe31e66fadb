"""What holds the growth of a Python process.

COPPICE_PYTHON=PATH runs every planted case, and not only a few, on that Python.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import COPPICE, MIB, output_of, processes, until
from harness.looks import Looks
from harness.real_masters import Site
from python_apps import planted

APPS = Path(planted.__file__).parent
DEBIAN_PYTHON = "/usr/bin/python3"
PYTHON = os.environ.get("COPPICE_PYTHON")

# The reader finds these, but has no name for them.
UNNAMED = {"lagging_tee": r"^planted\.<_tee>$",
           "chained_signal_handlers": r"^<held by C code>\.<function>$"}
EXPECTED = {**planted.LEAKS, **UNNAMED}
LEAKS = list(EXPECTED) if PYTHON else [
    "closure", "each_tenant", "numbers", "coroutine_local", "thread_variable", "linked_versions",
    "names_made_of_data", "chained_signal_handlers", "collector_off"]
HEALTHY = planted.HEALTHY if PYTHON else [
    "table_rebuilt", "table_gains_a_shorter_path", "garbage_awaits_a_full_collection"]


class App:
    """A Python that serves requests when told to, so that the looks fall exactly between them."""

    def __init__(self, coppice, *command):
        self.process = coppice.spawn(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={"PYTHONPATH": str(APPS), "PYTHONDONTWRITEBYTECODE": "1"})
        self.looks = Looks(coppice, self.process.pid, room=128 * MIB)

    def serve(self, requests):
        print(requests, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()

    def look(self):
        diagnosis = self.looks.take()
        assert "s3cr3t" not in json.dumps(diagnosis) + self.looks.summary
        return diagnosis

    def growth(self):
        """Python's findings."""
        self.serve(2000)
        self.look()
        assert "Order" in self.looks.summary or "queries_log" in self.looks.summary
        self.serve(4000)
        return of_python(self.look())


def of_python(diagnosis):
    return [finding for finding in diagnosis["findings"] if finding["kind"] == "python"]


def planted_app(coppice, case, python=PYTHON or DEBIAN_PYTHON):
    return App(coppice, python, "-c", f"import planted; planted.main({case!r})")


def diagnose(pid, time):
    return json.loads(output_of(COPPICE, "diagnose", "--pid", str(pid), "--for", time, "--json"))


@pytest.mark.parametrize("case", LEAKS)
def test_a_planted_leak_comes_first(coppice, case):
    assert re.search(EXPECTED[case], planted_app(coppice, case).growth()[0]["what"])


@pytest.mark.parametrize("case", HEALTHY)
def test_healthy_work_has_no_finding(coppice, case):
    assert planted_app(coppice, case).growth() == []


def test_a_finding_counts_the_objects_and_their_bytes(coppice):
    app = planted_app(coppice, "global_dict")
    app.serve(1)
    before = int(processes.status(app.process.pid)["RssAnon"].split()[0]) * 1024
    [finding] = app.growth()
    grown = int(processes.status(app.process.pid)["RssAnon"].split()[0]) * 1024 - before
    assert re.fullmatch(r"planted\.orders_by_card \(dict\) grew by \S+ MiB: 4,000 more Order",
                        finding["message"])
    assert finding["growth_bytes"] == pytest.approx(grown * 4000 / 6000, rel=0.2)


def test_one_look_says_what_is_largest_even_after_an_upgrade(coppice):
    python = shutil.copy(DEBIAN_PYTHON, coppice.folder / "interpreter")
    app = planted_app(coppice, "nothing_kept", python)
    app.serve(1)
    os.replace(shutil.copy("/bin/true", coppice.folder), python)
    first = diagnose(app.process.pid, "0")["findings"][0]
    assert re.fullmatch(r"planted\.catalog \(dict\) holds 1\d MiB: 20,000 tuple", first["message"])


def test_djangos_query_log(coppice):
    first = App(coppice, DEBIAN_PYTHON, APPS / "query_log.py").growth()[0]
    assert first["what"].endswith(".queries_log") and "4,000 more dict" in first["message"]


def test_a_build_that_is_unknown_is_said_to_be(coppice):
    app = planted_app(coppice, "global_dict", "/usr/bin/python3-dbg")
    app.serve(1)
    app.look()
    app.serve(4000)
    diagnosis = app.look()
    assert re.search(r"the debug build of Python 3\.\d+, which is unknown", diagnosis["notes"][0])
    assert diagnosis["findings"] and not of_python(diagnosis)


def private_bytes(pid):
    rollup = processes.read(pid, "smaps_rollup")
    return sum(map(int, re.findall(r"Private_\w+: +(\d+)", rollup))) * 1024


@pytest.mark.parametrize("profile", ["gunicorn", "celery", "uwsgi"])
def test_a_forked_worker_is_read_while_it_serves(coppice, profile):
    site = Site(coppice, profile)
    if profile == "gunicorn":
        site.keys["command"].append("--preload")
    site.run()
    with site.load() as load:
        pid = int(until(lambda: [pid for pid in load.replies if load.replies.count(pid) > 5])[0])
        before = private_bytes(pid)
        assert not any("Python" in note for note in diagnose(pid, "0")["notes"])
        assert abs(private_bytes(pid) - before) < 2 * MIB

        looks = Looks(coppice, pid)
        looks.take()
        site.sign(f"leak-{pid}").touch()
        until(lambda: private_bytes(pid) > before + 12 * MIB)
        site.sign(f"leak-{pid}").unlink()
        first = looks.take()["findings"][0]
    assert re.fullmatch(r"\w*app\.kept(\[\*\])?", first["what"])
    assert load.failures == []
