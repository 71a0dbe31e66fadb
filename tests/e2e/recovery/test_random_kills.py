"""The daemon is killed at random moments of recycles, handovers and reloads, under load.

COPPICE_KILLS sets how many times, and COPPICE_SEED the choices, though not the machine's timing.
"""

import itertools
import os
import random
import time

import pytest

from harness import GUEST, TIMEOUT, Load, free_address, pool, processes, until
from harness.counting import miscounted
from harness.handing_over import server

KILLS = int(os.environ.get("COPPICE_KILLS", 12 if GUEST else 200))
SEED = int(os.environ.get("COPPICE_SEED", 1))
SIZES = [2, 3]
SURGE = 1


def write_policy(coppice, address, own_address, edition, size):
    def steps(place, then):
        return (f"on-stop [ append lives {place}:left:$$ ] append lives {place}:came:$$ "
                f"thread [ count 1000000 60 {0.2 if GUEST else 0.004} ] ready {then}")

    # A reload stops a replacement that is still starting, and begins another without waiting for
    # its end. So a slot that surges is counted by edition.
    web = steps(f"web:{{slot}}-of-{edition}", "serve")
    keys = {"env": {"EDITION": str(edition)},
            "log": {"file": "all.log", "rotate_at": "200K", "keep": 1000}}
    coppice.write(web=pool(web, workers=size, listen=[address], **keys),
                  solo=pool(steps("solo:{slot}", ""), **keys),
                  own=server(f"bind {own_address} serve-kept", workers=2, env=keys["env"]))


def overlaps(lives):
    """The most workers that one slot of each pool has had at once, and those that never left."""
    present, most = {}, {}
    for name, slot, what, pid in (line.split(":") for line in lives):
        occupants = present.setdefault((name, slot), set())
        (occupants.add if what == "came" else occupants.discard)(pid)
        most[name] = max(most.get(name, 0), len(occupants))
    return most, set().union(*present.values())


def next_daemon(coppice):
    """Polls faster than until(), to catch it while it is still taking over."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := coppice.daemons()):
        assert time.monotonic() < deadline, "no daemon was started"
        time.sleep(0.001)
    return found[0]


@pytest.mark.contract
@pytest.mark.timeout(600)
def test_nothing_is_lost_or_doubled(coppice):
    dice = random.Random(SEED)
    address, size, editions = free_address(), SIZES[0], itertools.count(1)
    edition, own_address = 0, free_address()
    write_policy(coppice, address, own_address, edition, size)
    coppice.start()
    coppice.ask("wait")

    bounds = {"most": 1_000_000, "seconds": 600}
    with Load(address, clients=1 if GUEST else 3, **bounds) as load, \
            Load(own_address, clients=1, kept=1 if GUEST else 2, **bounds) as own_load:
        while coppice.daemon_kills < KILLS:
            daemon = coppice.supervisor()["pid"]
            if dice.random() < 0.3:
                edition, size = next(editions), dice.choice(SIZES)
                write_policy(coppice, address, own_address, edition, size)
                coppice.ask("reload", wait=False)
            else:
                name = dice.choice(["web", "web", "own", "solo"])
                if coppice.pids(name):
                    coppice.ask("recycle", name, wait=False)
            # Most steps of a recycle are over within milliseconds, so short pauses are favoured.
            time.sleep(dice.random() ** 3 * (1 if GUEST else 0.08))
            coppice.daemon_kills += 1
            processes.kill(daemon)
            if dice.random() < 0.2 and coppice.daemon_kills < KILLS:
                daemon = next_daemon(coppice)
                time.sleep(dice.random() * 0.005)
                coppice.daemon_kills += 1
                processes.kill(daemon)

        def at_rest():
            pids = coppice.ready("web") + coppice.ready("solo") + coppice.ready("own")
            others = set(coppice.strays()) - {coppice.supervisor()["pid"]}
            return set(pids) == others and all(
                processes.environment(pid).get("EDITION") == str(edition) for pid in pids)

        until(at_rest)

    assert load.failures + own_load.failures == []
    assert coppice.supervisor()["daemon_restarts"] == KILLS
    assert [coppice.pool(name)["wanted"] for name in ("web", "solo")] == [size, 1]
    assert [coppice.pool(name)["crashes"] for name in ("web", "solo", "own")] == [0, 0, 0]
    assert coppice.pool("own")["recycles"] >= 2
    recycles = coppice.pool("web")["recycles"] + coppice.pool("solo")["recycles"]
    assert recycles >= KILLS / 10
    coppice.stop()
    assert overlaps(coppice.lines("lives")) == ({"web": 1 + SURGE, "solo": 1}, set())
    rotated = sorted(coppice.folder.glob("all.log.*"), key=lambda path: -int(path.suffix[1:]))
    output = "".join(path.read_text() for path in rotated) + coppice.read("all.log")
    assert miscounted(output) == []
    print(f"{KILLS} kills, {recycles} recycles, {edition} reloads, {len(load.replies)} requests, "
          f"{output.count(chr(10))} lines")
