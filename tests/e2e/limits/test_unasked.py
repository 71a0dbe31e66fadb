"""Diagnoses that a supervisor takes by itself or on request, and the incidents that keep them."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from harness import (GUEST, KERNEL_MODE, MIB, WORKER, Refused, cgroups, pool, processes, stays,
                     until, worker)
from harness.users import ALICE, NOBODY, WATCHERS, acting_as

BRISK = {"warmup": "200ms", "window": "2s"}
SECRET = "hunter2"

# It grows by 1 MiB at a time until it holds as many as the file `grow-PID` says.
APP = f"""
import os, time
class Session:
    def __init__(self):
        self.token = "{SECRET}" * 150 + str(len(sessions))
sessions = []
while True:
    try:
        wanted = int(open(f"grow-{{os.getpid()}}").read())
    except (OSError, ValueError):
        wanted = 0
    if len(sessions) < wanted * 870:
        sessions.extend(Session() for _ in range(870))
    time.sleep(0.04)
"""

PROFILE = """
[pool]
recycle.settle = "100ms"
[[workers]]
may_exec = true
title = 'say worker'
[[helpers]]
name = "sweeper"
may_exec = true
title = 'say sweeper'
signal = "TERM"
"""


def python_app(coppice):
    return ["/usr/bin/python3", "-IS", str(coppice.put("app.py", APP))]


def readers(coppice):
    return [pid for pid in processes.children(coppice.keeper.pid)
            if processes.status(pid).get("Name") == "coppice-reader" and processes.alive(pid)]


def incidents(coppice, target="web"):
    return coppice.ask("incidents", target)["incidents"]


def grow(coppice, pid, mib):
    coppice.put(f"grow-{pid}", str(mib))


def settle(coppice, name):
    """Waits until its one worker has been sampled at rest."""
    until(lambda: coppice.workers(name)[0]["cpu_cores"] is not None)
    return coppice.ready(name)[0]


def grow_to_the_limit(coppice, name):
    """Takes a Python worker with a limit of 60 MiB there by steps, and returns its diagnosis."""
    pid = settle(coppice, name)
    for mib in range(4, 64, 4):
        grow(coppice, pid, mib)
        time.sleep(0.5)  # sets the rate of the leak
        until(lambda: not readers(coppice))
        if coppice.events("recycle"):
            break
    assert coppice.event("recycle")["reason"] == "memory"
    return coppice.event("diagnosis", pid=pid)


def catch_reader(coppice):
    """Suspends the next reader. One that samples the CPU lasts long enough for that."""
    reader = until(lambda: readers(coppice))[0]
    processes.suspend(reader)
    return reader


def test_a_leak_is_named_unasked_and_that_outlives_the_worker_and_a_restart(coppice):
    coppice.run(web=pool(python_app(coppice), memory={"recycle_at": "60M"}))
    event = grow_to_the_limit(coppice, "web")
    assert event["message"].startswith("web:0 grew ")
    assert "sessions" in event["message"] and "Session" in event["message"]
    assert (event["findings"][0]["kind"], event["reason"]) == ("python", "memory")
    coppice.ready("web", without=[event["pid"]])

    coppice.stop()
    stored = [path.read_text() for path in coppice.state_dir.rglob("*.json*")]
    assert len(stored) == 3 and not any(SECRET in text for text in stored)
    coppice.start()
    [incident] = incidents(coppice)
    assert (incident["pid"], incident["reason"]) == (event["pid"], "memory")
    assert incident["started"] < incident["diagnoses"][0]["time"] < incident["ended"]
    assert incident["diagnoses"][0]["findings"] == event["findings"]
    assert incident["points"][-1][2] > incident["limit_bytes"] == 60 * MIB
    shown = " ".join(coppice.cli("explain", "web:0").stdout.split())
    assert incident["diagnoses"][-1]["message"] in shown and "which has gone (memory)" in shown


def test_a_wrap_prints_the_diagnosis_with_nothing_configured(coppice):
    coppice.wrap(python_app(coppice), "--recycle-at", "60M")
    event = grow_to_the_limit(coppice, "main")
    assert "sessions" in event["message"]
    until(lambda: f"coppice: {event['message']}" in coppice.read("stderr"))
    coppice.ready("main", without=[event["pid"]])
    assert [each["pid"] for each in incidents(coppice, "main")] == [event["pid"]]
    coppice.keeper.terminate()
    coppice.exit_status()


@pytest.mark.smoke
@pytest.mark.parametrize("mode, keys", [
    (KERNEL_MODE, pool("ready take leaks leak 4M 190M", workers=2)),
    ("none", pool("master 2 [ take leaks leak 4M 190M ]", profile="generic"))], ids=["own", "fork"])
def test_a_forecast_recycle_waits_for_the_last_look(coppice, keys):
    coppice.touch("leaks")
    coppice.run(web={**keys, "memory": {"recycle_at": "300M"}, "leak": BRISK})
    recycle = coppice.event("recycle")
    told = [each["event"] for each in coppice.events(pid=recycle["pid"])]
    assert told.index("leak") < told.index("diagnosis") < told.index("recycle")
    assert coppice.event("diagnosis")["findings"][0]["growth_bytes"] > 2 * MIB
    [incident] = incidents(coppice)
    assert incident["leak_found"] and incident["growth_bytes_per_second"] > 2 * MIB
    assert incidents(coppice, f"web:{1 - recycle['slot']}") == []


def test_a_helper_and_its_master_are_diagnosed_under_their_own_names(coppice):
    coppice.put("profiles/own.toml", PROFILE)
    script = '"$1" say worker & "$1" say sweeper leak 4M 100M & wait'
    coppice.run(web=pool(["sh", "-c", script, "sh", WORKER], profile="own", leak=BRISK))
    of_helper = coppice.event("diagnosis", helper="sweeper")
    assert of_helper["message"].startswith("web:sweeper grew ")
    of_master = coppice.event("diagnosis", pid=coppice.pool("web")["master_pid"])
    assert of_master["findings"][0]["pid"] == of_helper["pid"]

    # An incident that is open is taken up by the next daemon.
    coppice.kill_daemon()
    processes.kill(of_helper["pid"])
    until(lambda: incidents(coppice, "web:sweeper")[0]["ended"])
    [incident] = incidents(coppice, "web:sweeper")
    assert incident["diagnoses"][0]["message"] == of_helper["message"]
    assert [each["ended"] for each in incidents(coppice, "web:master")] == [None]


def test_a_cpu_warning_is_followed_by_the_hot_function(coppice):
    coppice.put("spin.py", "def poll_forever():\n    while True:\n        pass\npoll_forever()\n")
    coppice.run(web=pool(["/usr/bin/python3", "-IS", "spin.py"], cpu={"max": "30%", "sustain": "0s",
                                                                      "warn_above": "5%"}))
    event = coppice.event("diagnosis")
    assert (event["reason"], event["findings"][0]["kind"]) == ("cpu", "cpu")
    assert "poll_forever" in event["message"]


@pytest.mark.parametrize("fate", [pytest.param("crashes", marks=pytest.mark.contract), "hangs"])
def test_a_readers_fate_costs_only_the_diagnosis(coppice, fate):
    coppice.run(web=pool("ready take go spin", cpu={"recycle_above": "5%", "sustain": "0s"}))
    [pid] = coppice.ready("web")
    coppice.touch("go")
    reader = catch_reader(coppice)
    assert cgroups.folders_of(reader) == cgroups.folders_of(coppice.supervisor()["pid"])
    assert coppice.ask("explain", "web")["workers"][0]["postponed"] == "it is being diagnosed"
    if fate == "crashes":
        os.kill(reader, signal.SIGKILL)
        assert "web:0 was not diagnosed: " in coppice.event("diagnosis")["message"]
    coppice.ready("web", without=[pid])
    assert coppice.event("recycle")["reason"] == "cpu"
    until(lambda: not processes.alive(reader))


def test_looks_take_turns_and_none_holds_up_a_worker_at_its_limit(coppice):
    coppice.run(web=pool("ready thread [ await big-$$ allocate 40M ] take spin-{slot} spin",
                         workers=2, memory={"recycle_at": "30M"},
                         cpu={"max": "20%", "warn_above": "5%", "sustain": "0s"}))
    pids = coppice.ready("web")
    coppice.touch("spin-0")
    reader = catch_reader(coppice)
    coppice.touch("spin-1")
    coppice.event("warning", slot=1, reason="cpu")
    stays(lambda: readers(coppice) == [reader])
    coppice.touch(f"big-{pids[1]}")
    coppice.ready("web", without=[pids[1]])
    assert readers(coppice) == [reader]


@pytest.mark.cgroups
def test_no_look_starts_without_room(coppice):
    coppice.run(web=pool("ready take go leak 4M 20M", leak=BRISK))
    coppice.ready("web")
    for folder in coppice.parent_cgroups[0].folders:
        for limit in folder / "memory.max", folder / "memory.limit_in_bytes":
            if limit.exists():
                used = limit.with_name("memory.current" if limit.name == "memory.max"
                                       else "memory.usage_in_bytes")
                limit.write_text(str(int(used.read_text()) + 56 * MIB))
    assert "of memory to spare" in coppice.cli("diagnose", "web", expect=1).stderr
    coppice.touch("go")
    assert "of memory to spare" in coppice.event("diagnosis")["message"]


def test_with_the_key_off_there_is_an_incident_and_no_look(coppice):
    coppice.touch("leaks")
    coppice.run(web=pool("ready take leaks leak 4M 190M", workers=2, memory={"recycle_at": "300M"},
                         leak={**BRISK, "diagnose": False}))
    coppice.event("recycle")
    assert [each["diagnoses"] for each in incidents(coppice)] == [[]]
    assert coppice.events("diagnosis") == []


@pytest.mark.contract
def test_a_worker_that_is_killed_for_memory_leaves_its_chart(coppice):
    coppice.run(web=pool("ready take go allocate 60M", memory={"max": "20M", "recycle_at": "off"}))
    pid = settle(coppice, "web")
    coppice.touch("go")
    coppice.ready("web", without=[pid])
    [incident] = incidents(coppice)
    assert (incident["pid"], incident["reason"]) == (pid, "oom")
    assert incident["message"] == coppice.event("oom")["message"] and incident["points"]


def test_a_worker_that_jumps_over_its_limit_is_looked_at_while_its_replacement_starts(coppice):
    coppice.touch("start")
    coppice.run(web=pool("take start ready take go allocate 40M", memory={"recycle_at": "30M"},
                         recycle={"surge": 1}))
    pid = settle(coppice, "web")
    coppice.touch("go")
    assert coppice.event("diagnosis", pid=pid)["message"].startswith("web:0 holds 40 MiB")
    coppice.touch("start")
    coppice.ready("web", without=[pid])


@pytest.mark.root
def test_a_read_only_client_sees_an_incident_but_not_its_command(coppice):
    coppice.settings["read_group"] = str(WATCHERS)
    coppice.run(web=pool(f"ready take go allocate 30M say {SECRET}", memory={"recycle_at": "20M"}))
    coppice.ready("web")
    coppice.touch("go")
    assert SECRET in until(lambda: incidents(coppice))[0]["command"]
    with acting_as(ALICE, WATCHERS):
        seen = [coppice.ask(command, "web") for command in ("incidents", "explain")]
    assert seen[0]["incidents"] and SECRET not in json.dumps(seen)


def test_diagnose_takes_the_largest_worker_of_a_pool(coppice):
    coppice.touch("leaks-1")
    coppice.run(web=pool("if leaks-{slot} [ allocate 20M ] ready take leaks-{slot} leak 8M 100M",
                         workers=2))
    pids = coppice.ready("web")
    until(lambda: coppice.workers("web")[1]["memory_bytes"] > 20 * MIB)
    found = coppice.json("diagnose", "web", "--for", "500ms")
    assert (found["name"], found["pid"]) == ("web:1", pids[1])
    assert found["findings"][0]["growth_bytes"] > 2 * MIB
    assert coppice.event("diagnosis", reason="operator")["message"] == found["message"]
    assert coppice.cli("diagnose", "web:0", "--for", "0").stdout.startswith("web:0 holds ")
    assert incidents(coppice, "web:0") == []


def test_diagnose_fails_clearly(coppice):
    coppice.run(web=pool())
    coppice.ready("web")
    assert "there is no slot" in coppice.cli("diagnose", "web:3", expect=4).stderr
    assert "--pid" in coppice.cli("diagnose", "web", "--pid", 1, expect=2).stderr
    with pytest.raises(Refused, match="seconds"):
        coppice.ask("diagnose", "web", seconds=-1)
    with coppice.connect('{"command": "diagnose", "target": "web", "seconds": "1h"}\n') as stream:
        coppice.ask("stop", "web")
        assert "web:0 went before" in json.loads(stream.readline())["error"]["message"]
    assert "has no running worker" in coppice.cli("diagnose", "web", expect=1).stderr


@pytest.mark.guest
def test_under_yama_the_keeper_opens_the_memory(coppice):
    assert GUEST
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text("1")
    os.chown(coppice.folder, NOBODY, NOBODY)
    coppice.launcher = worker(f"become {NOBODY} {NOBODY} exec")
    coppice.run(web=pool(python_app(coppice)))
    grow(coppice, settle(coppice, "web"), 8)
    until(lambda: coppice.workers("web")[0]["memory_bytes"] > 11 * MIB)
    found = coppice.json("diagnose", "web", "--for", "0")
    assert found["findings"][0]["kind"] == "python" and found["notes"] == []
