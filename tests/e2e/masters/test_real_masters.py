"""Each built-in profile against the real program, under the default seccomp filter."""

import signal
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MIB, TIMEOUT, SOURCE, Load, processes, stays, until
from harness.real_masters import Site, nginx_command

RECYCLES = 10

pytestmark = pytest.mark.filterwarnings("ignore:SelectableGroups")  # from celery's own imports


def limit_above_fresh_workers(site, load, **keys):
    """Sets memory.recycle_at a little above what the workers use once each has served."""
    coppice = site.coppice
    until(lambda: set(map(int, load.replies)) >= set(coppice.pids("app")))
    sizes = [int(processes.status(pid)["RssAnon"].split()[0]) << 10 for pid in coppice.pids("app")]
    site.write(memory={"recycle_at": f"{max(sizes) + 8 * MIB}B"}, **keys)
    coppice.ask("reload")


def leak_in_turn(site, recycles):
    """Makes one worker after another leak, and sees that only that one is replaced."""
    coppice = site.coppice
    for turn in range(recycles):
        before = site.three_workers()
        victim = sorted(before)[0]
        site.sign(f"leak-{victim}").touch()
        event = coppice.event("recycle", nth=turn + 1)
        assert (event["pid"], event["reason"]) == (victim, "memory")
        after = site.three_workers(without=[victim])
        assert set(before) - set(after) == {victim} and not processes.alive(victim)
    assert coppice.pool("app")["recycles"] == recycles


def reload_master(site, profile):
    keys = tomllib.loads((SOURCE / f"plugins/profiles/{profile}.toml").read_text())
    before = site.coppice.pids("app")
    site.coppice.ask("signal", "app", signal=keys["reload_signal"])
    site.three_workers(without=before)


def finishes_a_request(site, ask_to_stop):
    site.sign("hold").touch()
    with ThreadPoolExecutor() as threads:
        try:
            reply = threads.submit(site.ask_once)
            until(site.sign("held").exists)
            ask_to_stop()
            stays(lambda: not reply.done())
        finally:
            site.sign("hold").unlink()
        return bool(reply.result(TIMEOUT))


@pytest.mark.parametrize("profile, titles", [
    ("celery", False), ("celery", True), ("gunicorn", False), ("uwsgi", True), ("php-fpm", True),
    ("puma", True), ("nginx", True), ("apache-prefork", True), ("generic", True)])
def test_nothing_is_lost_to_recycles_a_reload_or_a_stop(coppice, record_property, profile, titles):
    site = Site(coppice, profile, titles)
    site.run()
    master = coppice.pool("app")["master_pid"]
    helpers = set(processes.children(master)) - set(coppice.pids("app"))
    assert len(helpers) == {"uwsgi": 1, "nginx": 2}.get(profile, 0)
    assert processes.status(master)["Seccomp"] == "2"
    if profile in ("celery", "gunicorn"):
        assert ("python3" not in processes.command(master)[0]) == titles

    with site.load() as load:
        limit_above_fresh_workers(site, load)
        leak_in_turn(site, RECYCLES)
    record_property("requests", len(load.replies))
    assert load.failures == [] and coppice.pool("app")["master_pid"] == master
    assert all(map(processes.alive, sorted(helpers)[:1]))  # nginx's second ends by itself
    if profile == "generic":
        return  # this profile knows nothing of how its master reloads or stops

    if profile == "celery":  # whose own reload can strand a task that it is fetching
        reload_master(site, profile)
    else:
        with site.load() as load:
            reload_master(site, profile)
    assert load.failures == [] and coppice.pool("app")["master_pid"] == master
    assert coppice.pool("app")["notes"] == coppice.events("kill") == []
    assert finishes_a_request(site, lambda: coppice.ask("stop", "app", wait=False))


def test_the_load_does_notice_a_signal_that_does_not_drain(coppice):
    site = Site(coppice, "php-fpm")
    site.run(recycle={"signal": "TERM", "settle": "100ms"})
    with site.load() as load:
        until(lambda: coppice.ask("recycle", "app:0") and load.failures)
    assert "502" in load.failures[0]


def test_nginx_with_a_drain_loses_no_request_on_kept_connections(coppice):
    site = Site(coppice, "nginx")
    site.run(recycle={"drain": "http"})
    with Load(site.address, clients=1, kept=6) as load:
        coppice.cli("recycle", "app")
    assert load.failures == [] and load.reused


def test_puma_surges_and_comes_back_to_its_size(coppice):
    site = Site(coppice, "puma")
    first, *others = site.run(recycle={"surge": 1})
    with site.load() as load:
        coppice.ask("recycle", "app:0")
        assert set(others) < set(site.three_workers(without=[first]))
    story = [each["event"] for each in coppice.events(pool="app")]
    assert story[story.index("recycle"):] == ["recycle", "start", "drain", "exit", "start", "exit"]
    assert load.failures == []


def test_a_gunicorn_that_hands_over_to_a_new_master_is_followed(coppice):
    site = Site(coppice, "gunicorn", titles=False)
    old_workers = site.run()
    old_master = coppice.pool("app")["master_pid"]
    with site.load() as load:
        coppice.ask("signal", "app", signal="USR2")
        successor, = until(lambda: set(processes.children(old_master)) - set(old_workers))
        until(lambda: len(processes.children(successor)) == 3)
        assert coppice.pids("app") == old_workers
        coppice.ask("signal", "app", signal="TERM")
        workers = site.three_workers(without=old_workers)
        assert coppice.pool("app")["master_pid"] == successor
        coppice.ask("recycle", "app:1")
        site.three_workers(without=workers[1:2])
    assert load.failures == [] and coppice.pool("app")["crashes"] == 0


def test_an_nginx_that_daemonizes_is_followed(coppice):
    site = Site(coppice, "nginx")
    site.run(command=nginx_command(coppice, "nginx.conf"))
    assert coppice.pool("app")["master_pid"] == int(coppice.read("nginx.pid"))
    assert coppice.pool("app")["crashes"] == 0


def test_what_a_gunicorn_app_forks_for_itself_is_no_worker(coppice):
    site = Site(coppice, "gunicorn", titles=False)
    coppice.put(
        "gunicorn.conf.py",
        "import os, time\n"
        "def fork_helper(server):\n"
        "    if os.fork() == 0:\n"
        "        print(os.getpid(), file=open('helpers', 'a'), flush=True)\n"
        "        time.sleep(300)\n"
        "on_starting = when_ready = fork_helper\n")
    workers = site.run(stop={"timeout": "1s"})
    assert not set(workers) & set(map(int, coppice.lines("helpers", 2)))


def test_a_missing_setting_is_warned_of_until_the_master_has_it(coppice):
    site = Site(coppice, "php-fpm")
    settings = coppice.folder / "php-fpm.conf"
    whole = settings.read_text()
    settings.write_text(whole.replace("process_control", ";process_control"))
    site.run()
    assert "set process_control_timeout" in coppice.event("warning", pool="app")["message"]
    assert "set process_control_timeout" in coppice.cli("status").stdout

    settings.write_text(whole)
    coppice.ask("signal", "app", signal="USR2")
    until(lambda: coppice.pool("app")["notes"] == [])


def test_wrap_recycles_reloads_and_stops_a_master(coppice):
    site = Site(coppice, "gunicorn")
    coppice.wrap(site.keys["command"], "--profile", "gunicorn", "--recycle-at", "40M",
                 "--set", "sandbox.seccomp=default")
    until(lambda: len(coppice.pids("main")) == 3)
    victim, *others = coppice.ready("main")
    master = coppice.pool("main")["master_pid"]
    assert processes.command(victim)[0].startswith("gunicorn: worker")
    with Load(site.address, clients=4) as load:
        site.sign(f"leak-{victim}").touch()
        assert coppice.event("recycle")["pid"] == victim
        workers = coppice.ready("main", without=[victim])
        assert set(others) < set(workers)
        coppice.keeper.send_signal(signal.SIGHUP)
        coppice.ready("main", without=workers)
    assert load.failures == [] and coppice.pool("main")["master_pid"] == master
    assert finishes_a_request(site, coppice.keeper.terminate)
    assert coppice.exit_status() == 0
