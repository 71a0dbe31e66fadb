"""CPU limits, and runaways."""

import os
import time

import pytest

from harness import pool, processes, stays, until, worker


def shares_of(pids, seconds):
    """The share of one core, as the scheduler counts it."""
    def used():
        return [int(processes.read(pid, "schedstat").split()[0]) / 1e9 for pid in pids]

    began, before = time.monotonic(), used()
    time.sleep(seconds)
    after, span = used(), time.monotonic() - began
    return [(end - start) / span for start, end in zip(before, after)]


def settles_within(pids, low, high):
    """A busy machine can give a spinner less than its quota, but never more."""
    def within():
        share = sum(shares_of(pids, 2))
        assert share <= high
        return share >= low

    until(within)


@pytest.mark.cgroups
def test_a_spinner_under_15_percent_gets_13_to_17(coppice):
    coppice.run(web=pool("ready spin", cpu={"max": "15%"}))
    settles_within(coppice.ready("web"), 0.13, 0.17)

    def shown():
        [row] = coppice.workers("web")
        return 0.1 < (row["cpu_cores"] or 0) < 0.2 and row["cpu_throttled"] > 0.5

    until(shown)
    assert "throttled" in coppice.cli("status").stdout.lower()


@pytest.mark.cgroups
def test_a_pools_workers_share_its_limit(coppice):
    coppice.run(web=pool("ready spin", workers=2, cpu={"max": "50%", "pool_max": "15%"}))
    settles_within(coppice.ready("web"), 0.13, 0.17)
    until(lambda: all((each["cpu_throttled"] or 0) > 0.2 for each in coppice.workers("web")))


@pytest.mark.cgroups
def test_weights_divide_a_core(coppice):
    coppice.run(light=pool("ready await go spin"),
                heavy=pool("ready await go spin", cpu={"weight": 400}))
    pids = coppice.ready("light") + coppice.ready("heavy")
    for pid in pids:
        os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])
    coppice.touch("go")

    def divided():
        light, heavy = shares_of(pids, 1)
        return 3 * light < heavy < 5 * light

    until(divided)


@pytest.mark.contract
def test_a_runaway_is_recycled_and_one_under_warn_above_is_only_reported(coppice):
    steps = "ready if {pool} [ take {pool} fork [ spin ] ]"
    coppice.touch("told")
    coppice.touch("ended")
    coppice.run(told=pool(steps, cpu={"warn_above": "3%", "sustain": "1s"}),
                ended=pool(steps, cpu={"recycle_above": "3%", "sustain": "1s"}),
                idle=pool(cpu={"recycle_above": "3%", "sustain": "1s"}))
    assert "above 3%" in coppice.event("warning", pool="told", reason="cpu")["message"]
    coppice.ready("ended", without=[coppice.event("recycle", reason="cpu")["pid"]])
    assert [each["pool"] for each in coppice.events("recycle")] == ["ended"]
    assert len(coppice.events("warning", reason="cpu")) == 1


@pytest.mark.cgroups
@pytest.mark.parametrize("limit", ["max", "pool_max"])
def test_time_spent_throttled_counts_as_demand(coppice, limit):
    coppice.touch("hot-1")
    coppice.run(web=pool("ready if hot-{slot} [ take go spin ]", workers=2,
                         cpu={limit: "5%", "recycle_above": "50%", "sustain": "500ms"}))
    idle, runaway = coppice.ready("web")
    coppice.touch("go")
    event = coppice.event("recycle")
    assert (event["pid"], event["reason"]) == (runaway, "cpu") and "wants" in event["message"]
    assert coppice.ready("web", without=[runaway])[0] == idle


def test_cpu_that_a_start_takes_is_no_runaway(coppice):
    coppice.run(web=pool("fork [ append spinner $$ spin ] await go ready",
                         cpu={"recycle_above": "5%", "sustain": "100ms"}))
    until(lambda: (coppice.reaches("web", "starting")["cpu_cores"] or 0) > 0.05)
    processes.kill(int(coppice.lines("spinner")[0]))
    coppice.touch("go")
    pids = coppice.ready("web")
    stays(lambda: coppice.pids("web") == pids and coppice.events("recycle") == [], 1)


def test_gomaxprocs_follows_the_budget_unless_it_is_set(coppice):
    coppice.environment["GOMAXPROCS"] = "9"
    cases = {
        "free": (pool(), None),
        "small": (pool(cpu={"max": "15%"}), "1"),
        "large": (pool(cpu={"max": "250%"}), "3"),
        "pooled": (pool(cpu={"max": "400%", "pool_max": "200%"}), "2"),
        "set": (pool(cpu={"max": "50%"}, env={"GOMAXPROCS": "7"}), "7"),
        "passed": (pool(cpu={"max": "50%"}, pass_env="GO*"), "9"),
    }
    coppice.run(**{name: keys for name, (keys, _) in cases.items()})
    for name, (_, wanted) in cases.items():
        assert processes.environment(coppice.ready(name)[0]).get("GOMAXPROCS") == wanted, name


def test_on_a_crowded_core_a_spinner_is_found_and_a_starved_worker_is_not(coppice):
    core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    cpu = {"warn_above": "90%", "sustain": "2s"}
    # One pool, so that the kernel shares the core among all five alike.
    for slot in range(4):
        coppice.touch(f"spins-{slot}")
    steps = worker("ready if spins-{slot} [ spin ] repeat [ work 0.01 sleep 0.02 ]")
    coppice.run(web=pool([*core, *steps], workers=5, cpu=cpu))
    until(lambda: len(coppice.events("warning", reason="cpu")) >= 4)
    coppice.cli("stop", "web")
    warnings = coppice.events("warning", reason="cpu")
    assert {each["slot"] for each in warnings} == {0, 1, 2, 3}
    assert "and waits for a core" in warnings[0]["message"]
