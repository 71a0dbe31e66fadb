"""The examples, run as their READMEs say. test_packages.py and test_fleet.py have more."""

import json
import re
import shutil
import sys
import time

import pytest

from harness import COPPICE, MIB, TIMEOUT, SOURCE, Load, free_address, get, processes, until


def install(coppice, example):
    """Copies it, with addresses of its own. Returns the one that it will serve on."""
    addresses = {"127.0.0.1:8080": free_address(), "127.0.0.1:9000": free_address()}
    for path in filter(lambda each: each.is_file(), (SOURCE / "examples" / example).iterdir()):
        text = re.sub(r"127\.0\.0\.1:\d+", lambda found: addresses[found[0]], path.read_text())
        coppice.put(path.name, text, path.stat().st_mode & 0o755)
    return addresses["127.0.0.1:8080"]


def edit(coppice, name, old, new):
    assert old in coppice.read(name)
    coppice.put(name, coppice.read(name).replace(old, new))


def test_demo(coppice):
    shutil.copytree(SOURCE / "examples/demo", coppice.folder / "demo")
    edit(coppice, "demo/coppice.toml", '"48M"', '"4M"')  # so that a short run recycles
    demo = coppice.spawn([sys.executable, "demo/demo.py", COPPICE, "--seconds", 2])
    assert demo.wait(2 * TIMEOUT) == 0
    assert "recycling" in coppice.read("stderr")
    assert re.fullmatch(r"\d+ recycles, [1-9]\d* requests, 0 failed", coppice.lines("stdout")[-1])


def test_slow_start(coppice):
    install(coppice, "slow-start")
    edit(coppice, "coppice.toml", '"10s"', '"3s"')
    coppice.environment["LOAD_SECONDS"] = "3.5"
    coppice.start()
    until(lambda: re.search(r"starting .*\s+loading table \d+ of 60",
                            coppice.cli("status", expect=None).stdout))
    coppice.cli("wait")
    [row] = coppice.workers("proxy")
    assert row["status_text"] == "serving" and row["start_seconds"] > 3.5


def test_slow_pool(coppice):
    install(coppice, "slow-pool")
    coppice.environment["LOAD_SECONDS"] = "0.3"
    coppice.start()
    coppice.cli("wait")
    assert coppice.pool("shards")["ready"] == 32
    starting = [0]
    for event in coppice.events():
        starting.append(starting[-1] + {"start": 1, "ready": -1}.get(event["event"], 0))
    assert 1 < max(starting) <= 8


def test_held_job(coppice):
    install(coppice, "held-job")
    coppice.start()
    coppice.reaches("report", "held")
    assert coppice.event("oom")["limit_bytes"] == 64 * MIB

    edit(coppice, "coppice.toml", '"64M"', '"160M"')
    coppice.cli("reload")
    assert "memory.max of 64 MiB" in coppice.cli("status", expect=3).stdout
    coppice.cli("start", "report")
    coppice.reaches("report", "exited")
    assert coppice.events("exit")[-1]["exit_code"] == 0
    until(lambda: "report done" in coppice.read("stdout"))


def only_the_leaking_worker_goes(coppice, name, address, path):
    until(lambda: len(coppice.pids(name)) == 3)
    master = coppice.pool(name)["master_pid"]
    before = {master, *processes.descendants(master)}
    with Load(address, clients=1) as load:
        victim = int(get(address, path))
        assert len(coppice.ready(name, without=[victim])) == 3
    assert [each["pid"] for each in coppice.events("recycle")] == [victim]
    assert [pid for pid in before if not processes.alive(pid)] == [victim]
    assert load.failures == coppice.events("warning", pool=name) == []


@pytest.mark.parametrize("example, name", [("gunicorn", "web"), ("php-fpm", "php")])
def test_a_report_costs_one_worker_and_no_request(coppice, example, name):
    address = install(coppice, example)
    coppice.start()
    coppice.cli("wait")
    only_the_leaking_worker_goes(coppice, name, address, "/report")


def test_the_stand_in_for_salt_gives_up_the_worker_that_leaks(coppice):
    address = install(coppice, "salt-style-master")
    edit(coppice, "master.py", "POLL_SECONDS = 10", "POLL_SECONDS = 1")
    coppice.start()
    coppice.cli("wait")
    until(lambda: len(coppice.ready("salt")) == 3)
    before = processes.descendants(coppice.pool("salt")["master_pid"])
    victim = int(processes.output_of(sys.executable, coppice.folder / "minion.py", address,
                                     "pillar"))
    assert len(coppice.ready("salt", without=[victim])) == 3
    assert len(before) == 9 and [pid for pid in before if not processes.alive(pid)] == [victim]
    assert coppice.events("warning", pool="salt") == []
    names = sorted(processes.command(pid)[0].split()[-1] for pid in coppice.pids("salt"))
    assert re.fullmatch(r"MWorker MWorker-\d MWorker-\d", " ".join(names))


@pytest.mark.cgroups
def test_a_master_that_burns_cpu_is_reported_and_then_held(coppice):
    install(coppice, "cpu-burning-master")
    # On a busy machine, 15% is more than even a spinning process gets.
    edit(coppice, "coppice.toml", 'above = "15%"', 'above = "3%"')
    coppice.start()
    warning = coppice.event("warning", reason="cpu")
    master = coppice.pool("cluster")["master_pid"]
    assert warning["pid"] == master and warning["message"].startswith("the master of cluster ")

    edit(coppice, "coppice.toml", "# master.", "master.")
    coppice.cli("reload")
    began, used = time.monotonic(), processes.cpu_seconds(master)
    until(lambda: processes.cpu_seconds(master) > used + 0.4)
    assert 0.4 / (time.monotonic() - began) < 0.18
    until(lambda: "wants" in coppice.cli("explain", "cluster").stdout)  # since it is throttled
    assert coppice.pool("cluster")["master_pid"] == master


def test_the_ansible_example(coppice):
    environment = {**coppice.environment, "COPPICE": COPPICE, "HOSTS": "3",
                   "ANSIBLE_REMOTE_TEMP": str(coppice.folder)}
    run = coppice.spawn([SOURCE / "examples/ansible-profile/run"], env=environment)
    assert run.wait(3 * TIMEOUT) == 0
    assert coppice.read("stdout").count("failed=0") == 3
    report = json.loads(coppice.read("profile.json"))
    assert report["peak_processes"] > 3
    assert any("ansible-playbook" in holder["command"] for holder in report["holders"])
    assert any("TASK [" in line for jump in report["jumps"] for line in jump["lines_before"])
