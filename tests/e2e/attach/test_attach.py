"""Pools that are attached to a service which something else runs."""

import ctypes
import os
import signal
import time

import pytest

from harness import MIB, Load, processes, sh, stays, until, worker
from harness.cgroups import folder_of, memory_limit
from harness.looks import HOARDER
from harness.masters import forks, master_pid
from harness.real_masters import Site
from harness.users import NOBODY, folder_for

MASTER = worker("master 2 [ await grow-$$ allocate 40M ]")
WAYS = ["pid", "pid_file", pytest.param("cgroup", marks=pytest.mark.cgroups)]


def attached(place, **keys):
    return {"attach": place, "profile": "generic", "recycle": {"settle": "100ms"}, **keys}


@pytest.mark.contract
@pytest.mark.parametrize("way", WAYS)
def test_one_worker_is_recycled_and_the_rest_is_left_as_it_was(coppice, outsider, way):
    outsider.start(MASTER)
    until(lambda: len(processes.children(outsider.pid)) == 2)
    before = outsider.state()
    coppice.run(app=attached(outsider.place(way), memory={"recycle_at": "30M"}))
    victim, other = forks(coppice, 2)
    assert master_pid(coppice) == outsider.pid and outsider.state() == before

    coppice.touch(f"grow-{victim}")
    assert other in forks(coppice, 2, without=[victim])
    assert [each["pid"] for each in coppice.events("recycle")] == [victim]
    after = outsider.state()
    coppice.keeper.terminate()
    assert coppice.exit_status() == 0
    assert "the service runs on" in coppice.read("stderr")
    assert outsider.state() == after and after[other] == before[other]


@pytest.mark.smoke
def test_it_outlives_a_kill_a_reload_and_the_removal_of_its_pool(coppice, outsider):
    outsider.start(MASTER)
    coppice.run(app=attached(outsider.place("pid_file")))
    pids, before = forks(coppice, 2), outsider.state()
    coppice.kill_daemon()
    assert sorted(forks(coppice, 2)) == sorted(pids)
    coppice.kill_all()
    coppice.start()
    assert sorted(forks(coppice, 2)) == sorted(pids)
    coppice.cli("upgrade")
    for pools in {"app": attached(outsider.place("pid"), memory={"recycle_at": "1G"})}, {}:
        coppice.write(**pools)
        coppice.cli("reload")
    assert coppice.ask("status")["pools"] == []
    stays(lambda: outsider.state() == before)


@pytest.mark.parametrize("way", WAYS[1:])
def test_it_follows_restarts_and_waits_meanwhile(coppice, outsider, way):
    outsider.start(MASTER)
    coppice.run(app=attached(outsider.place(way)))
    old = forks(coppice, 2)
    outsider.stop()
    assert "app waits" in coppice.event("warning", pool="app")["message"]
    assert "degraded" in coppice.cli("status", expect=3).stdout
    outsider.start(MASTER)
    forks(coppice, 2, without=old)
    assert master_pid(coppice) == outsider.pid and len(coppice.events("attach")) == 2


def test_a_pid_file_that_is_older_than_its_process_names_a_stranger(coppice, outsider):
    outsider.start(MASTER)
    os.utime(outsider.pid_file, (time.time() - 60,) * 2)
    coppice.run(app=attached(outsider.place("pid_file")))
    assert "stranger" in coppice.event("warning", pool="app")["message"]
    assert coppice.events("attach") == []


def start_as(pid, argv):
    """clone3 with set_tid, which leaves other tests' pids alone."""
    wanted = ctypes.c_int(pid)
    arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                       ctypes.addressof(wanted), 1)
    child = ctypes.PyDLL(None).syscall(435, arguments, ctypes.sizeof(arguments))
    if child == 0:
        os.execv(argv[0], argv)
    assert child == pid


@pytest.mark.guest
@pytest.mark.parametrize("way", ["pid", "pid_file"])
def test_a_stranger_that_gets_the_same_pid_is_left_alone(coppice, outsider, way):
    pid = outsider.start(MASTER)
    coppice.run(app=attached(outsider.place(way), memory={"recycle_at": "30M"}))
    old = forks(coppice, 2)
    daemon = coppice.supervisor()["pid"]
    processes.suspend(daemon)
    outsider.stop()
    for orphan in old:
        os.waitpid(orphan, 0)
    start_as(pid, worker("master 2 [ allocate 40M ]"))
    until(lambda: len(processes.children(pid)) == 2)
    before = outsider.state()
    os.kill(daemon, signal.SIGCONT)
    assert "app waits" in coppice.event("warning", pool="app")["message"]
    stays(lambda: outsider.state() == before and len(coppice.events("attach")) == 1, 2)
    processes.kill(pid, *processes.children(pid))


def test_a_whole_service_above_its_limit_gets_a_warning(coppice, outsider):
    outsider.start(worker("allocate 40M"))
    coppice.run(app={"attach": outsider.place("pid"), "memory": {"recycle_at": "30M"}})
    assert "recycle.command" in coppice.event("warning", pool="app")["message"]
    for command in "stop", "restart", "recycle":
        assert f"process {outsider.pid}" in coppice.cli(command, "app", expect=2).stderr
    assert outsider.process.poll() is None


def test_or_the_command_that_the_operator_named_and_not_in_a_loop(coppice, outsider):
    old = outsider.start(worker("allocate 40M"))
    coppice.run(app={"attach": outsider.place("pid_file"), "memory": {"recycle_at": "30M"},
                     "recycle": {"command": sh("echo restart >>asked")}})
    assert coppice.lines("asked") == ["restart"]
    assert coppice.event("recycle")["pid"] == old and outsider.process.poll() is None
    outsider.stop()
    outsider.start(worker("allocate 40M"))
    until(lambda: "only a short while ago" in coppice.cli("explain", "app").stdout)
    assert coppice.lines("asked") == ["restart"]


def test_a_command_that_fails_is_reported(coppice, outsider):
    outsider.start(worker("ready"))
    coppice.run(app={"attach": outsider.place("pid"), "recycle": {"command": sh("exit 4")}})
    coppice.ready("app")
    assert "status 4" in coppice.cli("recycle", "app", expect=1).stderr
    assert coppice.pids("app") == [outsider.pid]


@pytest.mark.cgroups
def test_its_own_limit_is_what_the_forecast_runs_to(coppice, outsider):
    outsider.cgroup.limit_memory("200M")
    outsider.start(worker("leak 2M 100M"))
    coppice.run(app={"attach": outsider.place("cgroup"), "leak": {"warmup": "1s", "window": "5s"}})
    assert "service's limit of 200 MiB" in coppice.event("leak")["message"]
    assert memory_limit(folder_of(outsider.pid)) == 200 * MIB


@pytest.mark.cgroups
def test_a_kill_by_the_kernel_is_reported(coppice, outsider):
    outsider.cgroup.limit_memory("24M")
    outsider.start(MASTER)
    coppice.run(app=attached(outsider.place("cgroup")))
    victim, _ = forks(coppice, 2)
    coppice.touch(f"grow-{victim}")
    assert coppice.event("oom")["limit_bytes"] == 24 * MIB


@pytest.mark.parametrize("key, value, reason", [
    ("command", "true", "something else starts"), ("workers", 2, "something else starts"),
    ("memory.max", "1G", "writes no limit"), ("cpu.max", "50%", "writes no limit"),
    ("recycle.handover", True, "starts no replacement"), ("log.file", "x", "does not pass")])
def test_keys_for_a_launched_pool_are_refused(coppice, key, value, reason):
    coppice.write(app={"attach": {"unit": "app"}, key: value})
    assert reason in coppice.cli("check", coppice.policy, expect=2).stderr


def test_such_keys_in_defaults_do_not_apply(coppice):
    coppice.put("coppice.toml", '[defaults]\nmemory.max = "1G"\nuser = "nobody"\n'
                '[pool.app]\nattach.unit = "app"\n')
    assert "app.service" in coppice.cli("check", coppice.policy).stdout


def test_watch_reports_and_acts_only_with_enforce(coppice, outsider):
    outsider.start(MASTER)
    flags = ["--pid", outsider.pid, "--profile", "generic", "--recycle-at", "30M"]
    coppice.watch(*flags)
    until(lambda: len(coppice.ready("main")) == 2)
    victim, _ = coppice.pids("main")
    coppice.touch(f"grow-{victim}")
    report = coppice.event("would_recycle", pid=victim)
    until(lambda: report["message"] in coppice.read("stdout"))
    assert "--enforce" in coppice.cli("recycle", "main", expect=2).stderr
    assert "only watched" in coppice.cli("signal", "TERM", "main", expect=2).stderr
    coppice.stop()
    assert processes.alive(victim)

    coppice.watch(*flags, "--enforce")
    assert coppice.event("recycle")["pid"] == victim
    until(lambda: not processes.alive(victim))


@pytest.mark.parametrize("flags, message", [
    ([], "name one service"), (["--pid", "1", "--unit", "a"], "name one service"),
    (["--pid", "4194304"], "there is no process"), (["--pid", "x"], "pid"),
    (["--unit", "a", "--set", "memory.max=1G"], "writes no limit")])
def test_watch_refuses_what_it_cannot_do(coppice, flags, message):
    done = coppice.cli("watch", "--socket", coppice.socket, *flags, expect=None)
    assert done.returncode != 0 and message in done.stderr


@pytest.mark.root
def test_another_user_may_watch_and_is_told_what_acting_needs(coppice, outsider):
    outsider.start(MASTER)
    coppice.socket = folder_for(coppice, NOBODY) / "sock"
    coppice.launcher = worker(f"become {NOBODY} {NOBODY} exec")
    coppice.watch("--pid", outsider.pid, "--profile", "generic", "--recycle-at", "30M", "--enforce")
    until(lambda: len(coppice.ready("main")) == 2)
    victim, _ = coppice.pids("main")
    coppice.touch(f"grow-{victim}")
    until(lambda: max(each["memory_bytes"] for each in coppice.workers("main")) > 40 * MIB)
    until(lambda: "root" in coppice.notes("main"))
    assert "root" in coppice.cli("recycle", "main", expect=None).stderr
    assert processes.alive(victim) and coppice.events("recycle") == []


def test_threaded_gunicorn_loses_no_request(coppice, outsider):
    site = Site(coppice, "gunicorn")
    outsider.start([*site.keys["command"], "--threads", "2"])
    coppice.run(app={"attach": outsider.place("pid_file"), "profile": "gunicorn",
                     "memory": {"recycle_at": "64M"}})
    victim, *_ = site.three_workers()
    with Load(site.address, clients=3, kept=6) as load:
        site.sign(f"leak-{victim}").touch()
        old = site.three_workers(without=[victim])
        coppice.cli("recycle", "app")
        site.three_workers(without=old)
    assert load.failures == [] and load.reused


def test_a_successor_that_gunicorn_starts_is_not_its_masters_growth(coppice, outsider):
    site = Site(coppice, "gunicorn")
    outsider.start(site.keys["command"])
    coppice.run(app={"attach": outsider.place("pid"), "profile": "gunicorn"})
    site.three_workers()
    alone = int(processes.status(outsider.pid)["VmRSS"].split()[0]) * 1024
    os.kill(outsider.pid, signal.SIGUSR2)
    until(lambda: len(processes.descendants(outsider.pid)) == 7)
    stays(lambda: coppice.pool("app")["master_memory_bytes"] < alone * 1.5, 2.5)


@pytest.mark.parametrize("profile, advice", [
    ("node-cluster", "NODE_CLUSTER_SCHED_POLICY=none"), ("celery", "check the profile's name")])
def test_settings_that_lose_requests_are_warned_of_in_a_running_master(coppice, outsider, profile,
                                                                       advice):
    coppice.put("app.js", "cluster.on('exit', () => cluster.fork())")
    outsider.start(worker("say app.js sleep 99"))
    coppice.run(app={"attach": outsider.place("pid"), "profile": profile})
    until(lambda: advice in coppice.notes("app"))


def test_a_master_that_forks_no_successor_shows_as_degraded(coppice, outsider):
    outsider.start(worker("fork [ sleep 99 ] fork [ sleep 99 ] sleep 99"))
    coppice.put("profiles/quick.toml", 'description = "x"\nsuccessor_timeout = "1s"\n'
                "[[workers]]\ndepth = 1\n")
    coppice.run(app=attached(outsider.place("pid"), profile="quick"))
    forks(coppice, 2)
    coppice.cli("recycle", "app:0", expect=1)
    assert "restart the service" in coppice.cli("status", expect=3).stdout
    assert outsider.process.poll() is None


def test_its_leak_is_named_unasked_and_the_other_views_work(coppice, outsider):
    outsider.start(["/usr/bin/python3", coppice.put("app.py", HOARDER)])
    coppice.watch("--pid", outsider.pid, "--recycle-at", "70M", "--set",
                  "hooks.on_event=sh -c 'cat >>heard'")
    assert "hoard" in coppice.event("diagnosis")["message"]
    assert "hoard" in coppice.cli("report", "main").stdout
    until(lambda: "hoard" in coppice.read("heard"))
    until(lambda: len(coppice.cli("history", "main").stdout.splitlines()) > 1)
    assert 'memory_bytes{pool="main"' in coppice.cli("metrics").stdout
