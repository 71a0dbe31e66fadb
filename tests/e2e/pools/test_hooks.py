"""Hooks, the two that ship, and `coppice capture`."""

import json
import os
import pwd
import shutil
from pathlib import Path

import pytest

from harness import MIB, SOURCE, pool, processes, sh, stays, until, worker

HOOKS = SOURCE / "plugins/hooks"


def heard(coppice, name, at_least=1):
    return [json.loads(line) for line in coppice.lines(name, at_least)]


@pytest.mark.smoke
def test_before_recycle_sees_the_live_worker_and_delays_its_end(coppice):
    hook = sh('cat >event; echo "$COPPICE_EVENT $COPPICE_PID $COPPICE_POOL $COPPICE_SLOT $A $1" '
              '>told; echo dumping; until [ -e done ]; do sleep 0.02; done', "$(x) {slot};")
    coppice.run(web=pool("ready take grow allocate 40M", memory={"recycle_at": "30M"},
                         env={"A": "b"}, hooks={"before_recycle": hook, "timeout": "5m"}))
    [old] = coppice.ready("web")
    coppice.touch("grow")
    assert coppice.lines("told") == [f"recycle {old} web 0 b $(x) 0;"]
    [event] = heard(coppice, "event")
    assert (event["event"], event["pid"], event["reason"]) == ("recycle", old, "memory")
    assert event["memory_bytes"] > 30 * MIB
    assert coppice.lines("stdout") == ["web:0 | dumping"]
    assert "before_recycle" in coppice.json("explain", "web:0")["workers"][0]["postponed"]
    stays(lambda: processes.alive(old))
    coppice.touch("done")
    coppice.ready("web", without=[old])
    assert coppice.events("hook_failed") == []


@pytest.mark.parametrize("hook, cause", [
    (worker("exit 3"), "exited with status 3"),
    (worker("crash"), "was killed by"),
    (["no-such-hook"], "no-such-hook")])
def test_a_hook_that_fails_is_reported_and_cannot_veto(coppice, hook, cause):
    coppice.run(web=pool(hooks={"before_recycle": hook}))
    old = coppice.ready("web")
    coppice.cli("recycle", "web")
    coppice.ready("web", without=old)
    assert cause in coppice.event("hook_failed", pool="web")["message"]


@pytest.mark.contract
def test_a_hook_that_hangs_is_killed_with_all_that_it_started(coppice):
    hook = worker("ignore-term escape [ append pids $$ sleep 100 ] append pids $$ sleep 100")
    coppice.run(web=pool(hooks={"before_recycle": hook, "timeout": "2s"}))
    old = coppice.ready("web")
    coppice.ask("recycle", "web")
    coppice.ready("web", without=old)
    assert "did not end within 2s" in coppice.event("hook_failed")["message"]
    until(lambda: not any(map(processes.alive, coppice.lines("pids", 2))))


@pytest.mark.contract
def test_a_hooks_memory_is_not_the_workers(coppice):
    hook = worker("allocate 40M append full yes await done exit 0")
    coppice.run(web=pool(memory={"max": "20M", "pool_max": "30M"},
                         hooks={"before_recycle": hook, "timeout": "5m"}))
    old = coppice.ready("web")
    coppice.ask("recycle", "web", wait=False)
    coppice.lines("full")
    coppice.touch("done")
    coppice.ready("web", without=old)
    assert coppice.events("hook_failed") == coppice.events("oom") == []


def test_a_worker_about_to_hit_its_hard_limit_does_not_wait_for_its_hook(coppice):
    coppice.touch("grow")
    coppice.run(web=pool("ready take grow allocate 30M await dumping leak 40M 60M",
                         memory={"recycle_at": "20M", "max": "100M"},
                         hooks={"before_recycle": worker("append dumping yes await done exit 0"),
                                "timeout": "5m"}))
    assert coppice.event("exit")["pid"] == coppice.event("recycle")["pid"]
    assert coppice.events("oom") == coppice.events("hook_failed") == []
    coppice.touch("done")


def test_a_recycle_goes_on_if_the_daemon_dies_under_its_hook(coppice):
    hook = worker("append pids $$ sleep 100")
    coppice.run(web=pool(hooks={"before_recycle": hook, "timeout": "2s"}))
    old = coppice.ready("web")
    coppice.ask("recycle", "web", wait=False)
    coppice.lines("pids")
    coppice.kill_daemon()
    coppice.ready("web", without=old)
    until(lambda: not any(map(processes.alive, coppice.lines("pids"))))


def test_events_reach_their_hooks_in_order_up_to_the_last_exit(coppice):
    hooks = {"on_event": sh("cat >>events"), "after_exit": sh("sleep 0.1; cat >>exits")}
    coppice.run(web=pool("ready take fail exit 7", hooks=hooks), other=pool())
    [first] = coppice.ready("web")
    coppice.touch("fail")
    [second] = coppice.ready("web", without=[first])
    journal = coppice.events(pool="web")
    coppice.stop()
    assert len(journal) >= 5 and heard(coppice, "events")[:len(journal)] == journal
    assert [(each["pid"], each["exit_code"]) for each in heard(coppice, "exits")] \
        == [(first, 7), (second, 0)]


def test_a_failing_on_event_does_not_feed_on_its_own_failures(coppice):
    coppice.run(web=pool(hooks={"on_event": worker("exit 1")}))
    coppice.event("hook_failed", nth=2)
    stays(lambda: [each["event"] for each in coppice.events(pool="web")].count("hook_failed") == 2)


def test_a_slow_on_event_holds_up_no_worker(coppice):
    coppice.run(web=pool(hooks={"on_event": worker("append hooks $$ await done exit 0"),
                                "timeout": "5m"}))
    old = coppice.ready("web")
    [hook] = coppice.lines("hooks")
    coppice.cli("recycle", "web")
    coppice.ready("web", without=old)
    assert processes.alive(hook) and coppice.lines("hooks") == [hook]
    coppice.touch("done")


@pytest.mark.root
def test_hooks_run_as_the_pools_user_and_can_read_its_workers_map(coppice):
    nobody = pwd.getpwnam("nobody")
    maps = coppice.folder / "maps"
    maps.mkdir()
    os.chown(maps, nobody.pw_uid, nobody.pw_gid)
    hook = shutil.copy(HOOKS / "save-memory-map", coppice.folder)
    coppice.run(web=pool(user="nobody", hooks={"before_recycle": [hook, "maps"]}))
    coppice.ready("web")
    coppice.cli("recycle", "web")
    [saved] = maps.iterdir()
    assert (saved.stat().st_uid, saved.stat().st_mode & 0o777) == (nobody.pw_uid, 0o600)
    assert "[stack]" in saved.read_text()


def test_capture_saves_the_whole_trees_maps_and_recycles_nothing(coppice):
    coppice.run(web=pool("fork [ allocate 7M append child $$ sleep 100 ] ready",
                         hooks={"before_recycle": [HOOKS / "save-memory-map", "my maps", "2"]}))
    [pid], [child] = coppice.ready("web"), coppice.lines("child")
    captures = [coppice.json("capture", "web:0")["files"] for _ in range(3)]
    by_hook = sorted((coppice.folder / "my maps").iterdir())
    assert len(by_hook) == 2
    assert json.loads(by_hook[0].read_text().split("\n")[0][2:])["event"] == "capture"
    for text in Path(captures[0][0]).read_text(), by_hook[0].read_text():
        assert text.index(f"# process {pid}\n") < text.index(f"# process {child}\n")
        assert "7168 kB" in text
    assert coppice.pids("web") == [pid]
    assert coppice.events("recycle") == []


def test_capture_fails_if_its_hook_does_or_if_nothing_runs(coppice):
    coppice.run(web=pool(hooks={"before_recycle": worker("exit 3")}), off=pool(autostart=False))
    coppice.ready("web")
    assert "status 3" in coppice.cli("capture", "web", expect=1).stderr
    assert "no running worker" in coppice.cli("capture", "off", expect=1).stderr
