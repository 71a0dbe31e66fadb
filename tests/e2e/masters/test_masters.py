"""Following and judging a master's forks. The master here is the test worker."""

import time

import pytest

from harness import MIB, WORKER, Load, cgroups, free_address, processes, until
from harness.masters import forks, master, master_pid
from harness.stalls import stalled


@pytest.mark.contract
@pytest.mark.smoke
def test_only_the_fork_that_bloats_is_replaced_and_its_successor_takes_the_slot(coppice):
    coppice.run(app=master("master 3 [ await big-$$ allocate 20M ]", memory={"recycle_at": "15M"}))
    first, victim, last = forks(coppice, 3)
    parent = master_pid(coppice)
    coppice.touch(f"big-{victim}")
    now = forks(coppice, 3, without=[victim])
    assert (now[0], now[2], processes.parent(now[1])) == (first, last, parent)
    assert [(each["slot"], each["pid"]) for each in coppice.events("recycle")] == [(1, victim)]
    assert sorted(processes.descendants(parent)) == sorted(now)


@pytest.mark.contract
def test_memory_max_counts_what_a_fork_had_before_it_was_found(coppice):
    coppice.run(app=master("allocate 24M master 2 [ await big-$$ allocate 24M ]",
                           memory={"max": "44M", "recycle_at": "off"}))
    victim, sibling = forks(coppice, 2)
    coppice.touch(f"big-{victim}")
    assert coppice.event("oom")["pid"] == victim
    assert sibling in forks(coppice, 2, without=[victim])


@pytest.mark.cgroups
def test_the_kernel_holds_each_fork_to_its_limits_and_not_the_master(coppice):
    coppice.run(app=master("master 2 [ thread [ await spin-$$ spin ] await big-$$ allocate 64M ]",
                           memory={"max": "32M", "recycle_at": "off"}, cpu={"max": "10%"}))
    victim, spinner = forks(coppice, 2)
    parent = master_pid(coppice)
    until(lambda: len({cgroups.folder_of(pid, "cpu") for pid in (parent, victim, spinner)}) == 3
          and len({cgroups.folder_of(pid) for pid in (parent, victim, spinner)}) == 3)

    with stalled(coppice):  # so that only the kernel can act
        coppice.touch(f"big-{victim}")
        until(lambda: not processes.alive(victim))
    assert coppice.event("oom")["pid"] == victim

    began = time.monotonic()
    used = processes.cpu_seconds(spinner)
    coppice.touch(f"spin-{spinner}")
    until(lambda: processes.cpu_seconds(spinner) > used + 0.2)
    assert 0.2 / (time.monotonic() - began) < 0.14
    until(lambda: coppice.workers("app")[1]["cpu_throttled"])
    assert master_pid(coppice) == parent


@pytest.mark.contract
@pytest.mark.parametrize("leaker", ["thread", "helper"])
def test_a_master_that_leaks_has_its_own_limit_and_is_restarted_gracefully(coppice, leaker):
    leak = "take leak allocate 30M"
    steps = f"thread [ {leak} ]" if leaker == "thread" else f"fork [ exec {WORKER} {leak} ]"
    coppice.run(app=master(f"{steps} master 2 [ allocate 30M on-stop [ append left $$ ] ]",
                           master={"recycle_at": "25M"}, start={"ready": "10ms"}))
    old = forks(coppice, 2)
    parent = master_pid(coppice)
    until(lambda: coppice.pool("app")["memory_bytes"] > 55 * MIB)
    assert coppice.events("recycle") == []

    coppice.touch("leak")
    event = coppice.event("recycle")
    assert (event["pid"], event["slot"], event["reason"]) == (parent, None, "memory")
    forks(coppice, 2, without=old)
    assert master_pid(coppice) != parent and coppice.pool("app")["crashes"] == 0
    assert sorted(map(int, coppice.lines("left", 2))) == sorted(old)


@pytest.mark.contract
def test_a_helper_that_was_taken_for_a_worker_counts_towards_its_master_again(coppice):
    helper = f"fork [ take go exec {WORKER} take leak allocate 30M ]"
    coppice.run(app=master(f"{helper} master 2 [ ]", master={"recycle_at": "25M"},
                           start={"ready": "10ms"}))
    forks(coppice, 3)
    parent = master_pid(coppice)
    coppice.touch("go")
    assert "no longer looks like a worker" in coppice.event("exit")["message"]

    coppice.touch("leak")
    event = coppice.event("recycle")
    assert (event["pid"], event["reason"]) == (parent, "memory")


@pytest.mark.contract
def test_shared_pages_count_once_and_the_fork_that_unshares_them_goes(coppice):
    coppice.run(app=master("allocate 40M master 4 [ await write-$$ rewrite ]",
                           memory={"pool_recycle_at": "70M"}))
    pids = forks(coppice, 4)
    until(lambda: all((each["memory_bytes"] or 0) > 40 * MIB for each in coppice.workers("app")))
    until(lambda: 40 * MIB < coppice.pool("app")["memory_bytes"] < 70 * MIB)
    assert coppice.events("recycle") == []

    victim = pids.pop(2)
    coppice.touch(f"write-{victim}")
    event = coppice.event("recycle")
    assert event["pid"] == victim and "frees most" in event["message"]
    assert event["memory_bytes"] < 50 * MIB  # no larger than it was
    assert set(pids) < set(forks(coppice, 4, without=[victim]))


@pytest.mark.contract
def test_forks_outlast_the_daemon_and_do_not_outlast_their_master(coppice):
    coppice.run(app=master("master 2 [ ]"))
    pids = forks(coppice, 2)
    coppice.kill_daemon()
    assert forks(coppice, 2) == pids
    coppice.ask("recycle", "app:0")
    pids = forks(coppice, 2, without=pids[:1])

    processes.kill(master_pid(coppice))
    forks(coppice, 2, without=pids)
    assert not any(map(processes.alive, pids)) and coppice.pool("app")["crashes"] == 1


def test_wait_returns_with_the_forks_found_and_each_leaves_in_turn(coppice):
    address = free_address()
    coppice.run(app=master(f"ready sleep 0.3 bind {address} master 3 [ serve ]",
                           recycle={"settle": "300ms"}))
    coppice.cli("wait")
    assert coppice.json("status")["pools"][0]["ready"] > 0
    old = forks(coppice, 3)
    with Load(address) as load:
        coppice.cli("recycle", "app")
    story = [each["event"] for each in coppice.events(pool="app")]
    assert story[story.index("recycle"):] == ["recycle", "exit", "start"] * 3
    assert load.failures == [] and not set(old) & set(coppice.pids("app"))
    assert "the master of app decides" in coppice.cli("scale", "app", 5, expect=2).stderr


def test_a_fork_that_runs_away_with_the_cpu_is_recycled(coppice):
    coppice.run(app=master("master 2 [ await spin-$$ spin ]",
                           cpu={"recycle_above": "3%", "sustain": "500ms"}))
    victim, sibling = forks(coppice, 2)
    coppice.touch(f"spin-{victim}")
    assert coppice.event("recycle", reason="cpu")["pid"] == victim
    assert sibling in forks(coppice, 2, without=[victim])


def test_a_master_that_forks_on_demand_may_have_no_workers(coppice):
    coppice.put("profiles/lazy.toml",
                'forks_on_demand = true\nsuccessor_timeout = "300ms"\n[[workers]]\n')
    coppice.run(app=master("fork [ ]", profile="lazy"))
    forks(coppice, 1)
    coppice.cli("recycle", "app")
    assert coppice.pids("app") == coppice.events("recycle_failed") == []


def test_a_profile_of_ones_own_picks_the_workers_and_their_signal(coppice):
    coppice.put("profiles/jobs.toml", '[pool]\nrecycle.signal = "USR2"\n[[workers]]\n'
                'depth = 2\nmin_threads = 2\ncatches = ["USR2"]\n')
    coppice.run(app=master(
        "fork [ fork [ stop-on 12 ] fork [ thread [ sleep 99 ] ] master 1 [ stop-on 12 "
        "ignore-term append forked $$ on-stop [ append left $$ ] thread [ sleep 99 ] ] ]",
        profile="jobs", stop={"timeout": "300ms"}))
    victim, = forks(coppice, 1)
    assert coppice.lines("forked") == [str(victim)]
    coppice.ask("recycle", "app")
    assert coppice.lines("left") == [str(victim)]
    assert "jobs" in coppice.cli("profiles", "-c", coppice.policy).stdout


def test_a_fork_that_turns_into_something_else_is_left_alone(coppice):
    coppice.run(app=master("master 2 [ await turn-$$ exec sleep 99 ]"))
    turncoat, _ = forks(coppice, 2)
    coppice.touch(f"turn-{turncoat}")
    until(lambda: processes.command(turncoat)[:1] == ["sleep"])
    coppice.ask("recycle", "app", wait=False)
    assert "no longer looks like a worker" in coppice.event("exit", pid=turncoat)["message"]
    assert processes.alive(turncoat)


def test_where_no_worker_is_found_it_says_why(coppice):
    reasons = {
        "script": (master(["sh", "-c", f"{WORKER} master 1 [ ]; true"]), "make it exec the master"),
        "barren": (master("sleep 99"), "has forked nothing at depth 1"),
        "titled": (master("master 1 [ ]", profile="nginx", stop={"signal": "TERM"}),
                   "has the title"),
        "beat": (master("say celery say -B master 1 [ ]", profile="celery"),
                 "install setproctitle"),
        "threads": (master("say celery say --pool=threads", profile="celery"),
                    "use --pool prefork"),
    }
    coppice.run(**{name: keys for name, (keys, _) in reasons.items()})
    for name, (_, reason) in reasons.items():
        message = coppice.event("warning", pool=name)["message"]
        assert "no worker is found" in message and reason in message
        assert reason in coppice.notes(name)
        assert "no worker to recycle" in coppice.cli("recycle", name, expect=1).stderr


def test_settings_that_lose_requests_are_warned_of(coppice):
    coppice.put("gunicorn.conf.py", "reuse_port = True\n")
    coppice.put("other.py", "workers = 4\n# reuse_port = True\n")
    coppice.put("app.ini", "[uwsgi]\nmaster = true\nhttp = :80\n")
    coppice.put("once.js", "cluster.fork()\n")
    coppice.put("again.js", "cluster.on('exit', () => cluster.fork())\n")
    cases = [("gunicorn", "app", "with reuse_port"), ("gunicorn", "--config=other.py", None),
             ("uwsgi", "app", "pass --master"), ("uwsgi", "app.ini", "in place of http"),
             ("uwsgi", "--master", None), ("puma", "--fork-worker", "with fork_worker"),
             ("uvicorn", "--workers=1", "pass --workers 2"), ("uvicorn", "--workers=4", None),
             ("node-cluster", "once.js", "nothing replaces"), ("node-cluster", "again.js", None)]
    coppice.run(**{f"p{number}": master(f"say {word} sleep 99", profile=profile)
                   for number, (profile, word, _) in enumerate(cases)})
    for number, (_, _, advice) in enumerate(cases):
        if advice:
            until(lambda: advice in coppice.notes(f"p{number}"))
    for number, (_, _, advice) in enumerate(cases):
        notes = [note for note in coppice.pool(f"p{number}")["notes"]
                 if "no worker is found" not in note]
        assert len(notes) == bool(advice)
