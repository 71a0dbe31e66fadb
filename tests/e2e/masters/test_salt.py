"""The salt-master profile, on the stand-in with its real ZeroMQ queue."""

import re
import sys

import pytest

from harness import SOURCE, free_address, processes, stays, until
from harness.minions import Minions
from harness.real_masters import hide_setproctitle

PTRACE_SEIZE = 0x4206
PROFILE = (SOURCE / "plugins/profiles/salt-master.toml").read_text()


class Salt:
    def __init__(self, coppice):
        self.coppice = coppice
        self.address = free_address()
        self._clients = []

    def install(self, version="3006"):
        """Returns the command."""
        program = (SOURCE / "examples/salt-style-master/master.py").read_text()
        for name, seconds in {"POLL": 0.1, "EXIT": 0.3}.items():
            program, count = re.subn(rf"(?m)^({name}_SECONDS = ).*", rf"\g<1>{seconds}", program)
            assert count == 1
        for old, new in {
                "sleep 1": "until [ -e go ]; do sleep 0.02; done",
                "time.sleep(START_SECONDS)": "while os.path.exists('slow'): time.sleep(0.02)"
        }.items():
            assert old in program
            program = program.replace(old, new)
        self.coppice.put("master.py", program)
        return [sys.executable, "master.py", self.address, version]

    def start(self, version="3006", titles=True, profile=PROFILE, user=None, **recycle):
        self.coppice.put("profiles/salt-master.toml", profile)
        self.coppice.run(salt={
            "command": self.install(version),
            "profile": "salt-master", "recycle": {"settle": "100ms", **recycle},
            "env": {} if titles else hide_setproctitle(self.coppice),
            **({"user": user} if user else {})})
        return self.workers()

    def workers(self, without=()):
        until(lambda: len(self.coppice.ready("salt", without)) == 3)
        return self.coppice.pids("salt")

    def queue(self):
        workers = self.workers()
        queue, = set(processes.descendants(processes.parent(workers[0]))) - set(workers)
        return queue

    def minions(self, *arguments):
        self._clients.append(Minions(self.address, *arguments))
        return self._clients[-1]

    def occupy_one(self, minions):
        """Sends a request that lasts until there is a file named go. Returns its worker's row."""
        minions.send("pillar")
        return until(lambda: [row for row in self.coppice.workers("salt")
                              if processes.children(row["pid"])])[0]

    def counts(self):
        pool = self.coppice.pool("salt")
        return pool["recycles"], pool["forced_recycles"]

    def close(self):
        for client in self._clients:
            client.close()


@pytest.fixture
def salt(coppice):
    salt = Salt(coppice)
    yield salt
    salt.close()


def tracer_of(pid):
    return int(processes.status(pid)["TracerPid"])


def test_without_the_pause_requests_are_lost(coppice, salt):
    old = salt.start(profile=re.sub(r"(?s)\[(queue|ready)\].*?\n\n", "", PROFILE))
    with salt.minions() as minions:
        coppice.ask("recycle", "salt")
    assert minions.count_lost(salt.workers(without=old)) > 0


@pytest.mark.parametrize("version, load", [
    ("3006", ["ping"]), ("3006", ["wait 0.05", 12]), ("3008", ["wait 0.01", 2])],
    ids=["busy", "never-idle", "3008"])
def test_no_request_is_lost(coppice, salt, version, load):
    old = salt.start(version)
    queue = salt.queue()
    with salt.minions(*load) as minions:
        coppice.ask("recycle", "salt")
    assert minions.count_lost(salt.workers(without=old)) == 0
    assert salt.counts() == (3, 0) and coppice.events("warning", pool="salt") == []
    until(lambda: tracer_of(queue) == 0)


def test_a_master_that_is_already_running_loses_none_either(coppice, salt, outsider):
    outsider.start(salt.install())
    coppice.run(salt={"attach": outsider.place("pid"), "profile": "salt-master"})
    old = salt.workers()
    with salt.minions("wait 0.05", 12) as minions:
        coppice.ask("recycle", "salt")
    assert minions.count_lost(salt.workers(without=old)) == 0 and salt.counts() == (3, 0)


def test_without_titles_the_workers_are_found_beside_a_respawned_queue(coppice, salt):
    old = salt.start(titles=False)
    processes.kill(salt.queue())
    with salt.minions() as minions:
        assert sorted(salt.workers()) == sorted(old)
        victim = salt.workers()[0]
        coppice.ask("recycle", "salt:0")
    assert minions.count_lost(salt.workers(without=[victim])) == 0
    assert salt.counts() == (1, 0)


def test_the_next_worker_stays_until_the_last_replacement_has_connected(coppice, salt):
    first, second, _ = salt.start()
    coppice.touch("slow")
    coppice.ask("recycle", "salt", wait=False)
    until(lambda: not processes.alive(first) and len(coppice.pids("salt")) == 3)
    stays(lambda: len(coppice.events("recycle")) == 1)
    (coppice.folder / "slow").unlink()
    until(lambda: not processes.alive(second))


def test_only_the_helpers_that_lose_nothing_may_be_replaced_alone(coppice, salt):
    salt.start()

    def helpers():
        return {each["name"]: each["pid"] for each in coppice.pool("salt")["helpers"]}

    before = until(lambda: len(helpers()) == 6 and helpers())
    coppice.cli("recycle", "salt:Maintenance")
    assert coppice.cli("recycle", "salt:MWorkerQueue", expect=None).returncode != 0
    assert [name for name, pid in helpers().items() if pid != before[name]] == ["Maintenance"]


def test_a_worker_that_waits_inside_a_request_is_forced_only_after_idle_timeout(coppice, salt):
    old = salt.start(profile=PROFILE.replace('"4s"', '"100ms"'), idle_timeout="2s")
    queue = salt.queue()
    minions = salt.minions()
    assert minions.count_lost(old) == 0  # so the queue deals to all three
    before = len(processes.descriptors(old[0]))
    for _ in old:
        minions.send("wait 600")
    until(lambda: len(processes.descriptors(old[0])) > before)
    coppice.ask("recycle", "salt:0")
    event = coppice.event("warning", pid=old[0])
    assert event["forced"] == 1 and "had no idle moment" in event["message"]
    assert salt.counts() == (1, 1)
    assert 'coppice_pool_forced_recycles_total{pool="salt"} 1' in coppice.cli("metrics").stdout
    assert "1 forced" in coppice.cli("status").stdout
    assert minions.count_lost(set(salt.workers(without=old[:1])) - set(old)) == 3
    until(lambda: tracer_of(queue) == 0)


@pytest.mark.parametrize("killed", ["tracer", "daemon", "all"])
def test_a_death_during_the_pause_leaves_the_queue_running(coppice, salt, killed):
    salt.start(profile=PROFILE.replace('"4s"', '"1h"'))
    queue = salt.queue()
    minions = salt.minions()
    busy = salt.occupy_one(minions)
    with minions:
        coppice.ask("recycle", f"salt:{busy['slot']}", wait=False)
        until(lambda: processes.state(queue) == "t")
        tracer = until(lambda: tracer_of(queue))
        answered = len(minions.replies)
        {"tracer": lambda: processes.kill(tracer), "daemon": coppice.kill_daemon,
         "all": coppice.kill_all}[killed]()
        until(lambda: not processes.alive(tracer))
        until(lambda: len(minions.replies) > answered + 10)
        assert processes.alive(busy["pid"])
        coppice.touch("go")
        if killed == "all":
            assert tracer_of(queue) == 0
            coppice.start()
        workers = salt.workers(without=[busy["pid"]])
    assert minions.count_lost(workers) == 0
    assert salt.counts() == (1, 0)


@pytest.mark.root
def test_without_the_right_to_trace_it_says_so_beforehand(coppice, salt):
    coppice.launcher = ["setpriv", "--bounding-set", "-sys_ptrace"]
    victim = salt.start(user="nobody", idle_timeout="300ms")[0]
    until(lambda: "cannot be paused" in coppice.notes("salt"))
    assert "CAP_SYS_PTRACE" in coppice.notes("salt")
    coppice.ask("recycle", "salt:0")
    assert not processes.alive(victim) and salt.counts() == (1, 1)


@pytest.mark.root
def test_with_a_debugger_on_the_queue_the_recycle_is_forced_and_says_why(coppice, salt):
    victim = salt.start()[0]
    queue = salt.queue()
    debugger = coppice.spawn([sys.executable, "-c", f"""if True:
        import ctypes, signal
        assert ctypes.CDLL(None).ptrace({PTRACE_SEIZE}, {queue}, 0, 0) == 0
        signal.pause()"""])
    until(lambda: tracer_of(queue))
    coppice.ask("recycle", "salt:0")
    assert f"process {debugger.pid}" in coppice.event("warning", pid=victim, forced=1)["message"]
    assert salt.counts() == (1, 1)
    debugger.kill()
