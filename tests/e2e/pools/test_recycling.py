"""Replacing a live worker, so that no client notices."""

import contextlib
import signal
import socket
import threading
import time

import pytest

from harness import Load, free_address, pool, post, processes, stays, until

LEAKING_APP = """
kept = []

def app(environ, start_response):
    body = environ["wsgi.input"].read()
    kept.append(b"x" * (len(body) << 18))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
"""


def story(coppice):
    """Who started, became ready and left, with the pids numbered in order of appearance."""
    events = [each for each in coppice.events() if each["event"] in ("start", "ready", "exit")]
    pids = list(dict.fromkeys(each["pid"] for each in events))
    return ", ".join(f"{each['event']} {pids.index(each['pid'])}" for each in events)


def extremes(events, since):
    """From the nth event on: the fewest workers that were ready, and the most that were alive.

    One whose replacement is ready only drains, and is not counted.
    """
    ready, alive, counts = {}, set(), []
    for event in events:
        if event["event"] == "start":
            alive.add(event["pid"])
        if event["event"] == "ready":
            alive.discard(ready.get(event["slot"]))
            ready[event["slot"]] = event["pid"]
        if event["event"] == "exit":
            alive.discard(event["pid"])
        counts.append((len(alive.intersection(ready.values())), len(alive)))
    return min(each for each, _ in counts[since:]), max(each for _, each in counts[since:])


@contextlib.contextmanager
def ready_counts(coppice, name):
    """Collects what status says, for as long as the block lasts."""
    counts, done = [], threading.Event()

    def watch():
        while not done.wait(0.02):
            counts.append(coppice.pool(name)["ready"])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield counts
    finally:
        done.set()
        watcher.join()


def test_gunicorn_goes_through_20_recycles_under_load_and_no_request_fails(coppice):
    address = free_address()
    coppice.put("leaky.py", LEAKING_APP)
    coppice.run(web=pool(["gunicorn", "--preload", "leaky:app"], workers=2, listen=[address],
                         start={"ready": {"http": f"http://{address}/"}},
                         memory={"recycle_at": "40M"}))
    coppice.ready("web")
    since = len(coppice.events()) - 1
    with ready_counts(coppice, "web") as counts, Load(address, clients=2) as load:
        for goal in range(1, 21):
            until(lambda: coppice.pool("web")["recycles"] >= goal)

    assert load.failures == [] and set(load.replies) == {"hello"}
    assert min(counts) == 2 and extremes(coppice.events(), since) == (2, 3)
    assert {each["reason"] for each in coppice.events("recycle")} == {"memory"}
    assert coppice.events("kill") == coppice.events("futile") == []
    assert coppice.pool("web")["crashes"] == 0


@pytest.mark.contract
def test_a_lone_leaking_worker_is_replaced_under_load_and_no_request_fails(coppice):
    address = free_address()
    coppice.run(web=pool("ready thread [ leak 20M 200M ] serve", listen=[address],
                         memory={"recycle_at": "6M"}))
    coppice.event("ready")
    with Load(address, clients=2) as load:
        until(lambda: len(set(load.replies)) >= 4)
    assert load.failures == []


def test_every_kind_of_socket_is_passed_in_order_and_outlasts_its_workers(coppice):
    path = coppice.folder / "web.sock"
    addresses = [free_address(), free_address("[::1]"), str(path)]
    coppice.run(web=pool("take go ready serve", listen=addresses, listen_mode="660"))
    coppice.touch("go")
    [pid] = coppice.ready("web")
    assert [post(address) for address in addresses] == [str(pid)] * 3
    env = processes.environment(pid)
    assert (env["LISTEN_FDS"], env["LISTEN_PID"]) == ("3", str(pid))
    assert path.stat().st_mode & 0o777 == 0o660

    processes.kill(pid)
    with socket.socket(socket.AF_UNIX) as early:
        early.connect(str(path))
        early.sendall(b"GET / HTTP/1.0\r\n\r\n")
        coppice.touch("go")
        [successor] = coppice.ready("web", without=[pid])
        assert early.makefile().read().endswith(str(successor))

    coppice.ask("stop", "web")
    with pytest.raises(ConnectionRefusedError):
        post(addresses[0])
    until(lambda: not path.exists())


@pytest.mark.smoke
def test_the_old_worker_serves_until_the_new_one_is_ready(coppice):
    address = free_address()
    coppice.run(web=pool("take go ready serve", listen=[address]))
    coppice.touch("go")
    [old] = coppice.ready("web")
    coppice.ask("recycle", "web", wait=False)
    coppice.event("start", nth=2)
    stays(lambda: post(address) == str(old), 0.2)
    assert [(row["slot"], row["state"]) for row in coppice.workers("web")] \
        == [(0, "ready"), (0, "starting")]
    coppice.touch("go")
    coppice.ready("web", without=[old])
    assert story(coppice) == "start 0, ready 0, start 1, ready 1, exit 0"


@pytest.mark.parametrize("flaw, words", [("exit 3", "exited with status 3"),
                                         ("await never", "was not ready after")])
@pytest.mark.smoke
def test_if_the_replacement_fails_the_old_worker_stays_and_the_command_fails(coppice, flaw, words):
    address = free_address()
    coppice.run(web=pool(f"if broken [ {flaw} ] ready serve", workers=2, listen=[address],
                         start={"timeout": "2s"}))
    pids = coppice.ready("web")
    coppice.touch("broken")
    assert words in coppice.cli("recycle", "web", expect=1).stderr
    assert coppice.event("recycle_failed")["pid"] in pids
    assert coppice.ready("web") == pids and int(post(address)) in pids
    assert (coppice.pool("web")["state"], coppice.pool("web")["recycles"]) == ("running", 0)


def test_a_recycle_that_a_rule_wants_is_tried_until_a_replacement_works(coppice):
    coppice.run(web=pool("if broken [ exit 3 ] ready take go allocate 12M",
                         recycle={"surge": 1}, memory={"recycle_at": "8M"}))
    [old] = coppice.ready("web")
    coppice.touch("broken")
    coppice.touch("go")
    coppice.event("recycle_failed", nth=3)
    assert [each["delay_seconds"] for each in coppice.events("backoff")[:2]] == [0.1, 0.2]
    assert processes.alive(old)
    (coppice.folder / "broken").unlink()
    coppice.ready("web", without=[old])


def test_a_worker_that_binds_its_own_port_never_overlaps_with_itself(coppice):
    coppice.run(web=pool(f"bind {free_address()} on-stop [ sleep 0.1 ] ready serve"))
    coppice.ready("web")
    coppice.ask("recycle", "web")
    assert story(coppice) == "start 0, ready 0, exit 0, start 1, ready 1"


@pytest.mark.contract
def test_with_no_memory_for_a_surge_the_old_worker_stops_first(coppice):
    coppice.run(web=pool("allocate 20M ready", recycle={"surge": 1},
                         memory={"pool_max": "32M", "pool_recycle_at": "off"}))
    coppice.ready("web")
    until(lambda: (coppice.pool("web")["memory_bytes"] or 0) > 20 << 20)
    coppice.ask("recycle", "web")
    assert story(coppice) == "start 0, ready 0, exit 0, start 1, ready 1"
    assert "no memory to spare" in coppice.events("warning")[-1]["message"]


@pytest.mark.parametrize("recycle, fewest, most", [
    ({}, 3, 4), ({"parallel": 2}, 2, 4), ({"surge": 1, "parallel": 3}, 4, 5),
    ({"surge": 2, "parallel": 2}, 4, 6)])
def test_workers_that_cross_together_are_not_recycled_together(coppice, recycle, fewest, most):
    coppice.run(web=pool("on-stop [ sleep 0.05 ] if done [ await release ] ready "
                         "take go-{slot} allocate 12M",
                         workers=4, recycle=recycle, memory={"recycle_at": "8M"}))
    old = coppice.ready("web")
    since = len(coppice.events()) - 1
    for name in "done", "go-0", "go-1", "go-2", "go-3":
        coppice.touch(name)
    at_once = 4 - fewest or most - 4
    coppice.event("start", nth=4 + at_once)
    stays(lambda: len(coppice.events("recycle")) == at_once, 0.3)
    coppice.touch("release")
    coppice.ready("web", without=old)
    assert extremes(coppice.events(), since) == (fewest, most)


@pytest.mark.smoke
def test_a_worker_that_will_not_leave_is_killed_at_the_timeout(coppice):
    coppice.run(web=pool("fork [ ignore-term append child $$ ] ignore-term ready",
                         stop={"timeout": "300ms"}))
    [old] = coppice.ready("web")
    child = int(coppice.lines("child")[0])
    began = time.monotonic()
    coppice.ask("recycle", "web")
    assert time.monotonic() - began >= 0.3
    assert coppice.event("kill")["pid"] == old
    assert coppice.event("exit")["signal"] == signal.SIGKILL
    assert not processes.alive(child)


def test_max_age_recycles_and_spreads_out_workers_born_together(coppice):
    coppice.run(brief=pool(recycle={"max_age": "1s"}),
                web=pool(workers=3, recycle={"max_age": "100h"}))
    assert coppice.event("recycle")["reason"] == "age"

    def verdicts():
        return {rule["message"].partition("is due in")[2]
                for row in coppice.ask("explain", "web")["workers"] for rule in row["rules"]
                if rule["rule"] == "age"}

    until(lambda: len(verdicts() - {""}) == 3)
