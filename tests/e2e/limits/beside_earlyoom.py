"""The same leak on a small host, under keep_free, earlyoom and the kernel alone. `./dev earlyoom`
runs it in the guest, and docs/memory.md has the figures."""

import time

import pytest

from harness import Load, free_address, pool, processes, until

pytestmark = pytest.mark.guest

SECONDS = 25


@pytest.mark.parametrize("database", ["30M", "170M"])
@pytest.mark.parametrize("guard", ["coppice", "earlyoom", "kernel"])
def test_two_workers_leak_beside_a_database_that_does_not(coppice, guard, database):
    address = free_address()
    if guard != "coppice":
        coppice.settings["keep_free"] = "off"
    if guard == "earlyoom":
        coppice.spawn(["earlyoom", "-r", "0"])
    coppice.run(db=pool(f"allocate {database} ready", memory={"max": "1G"}),
                web=pool("thread [ leak 8M 400M ] ready serve", workers=2, listen=[address],
                         memory={"max": "1G"}, leak={"diagnose": False}))
    [database_pid] = coppice.ready("db")
    until(lambda: coppice.pool("web")["ready"])
    slowest = 0
    with Load(address, clients=4) as load:
        end = time.monotonic() + SECONDS
        while (began := time.monotonic()) < end:
            coppice.supervisor()
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.25)
    pools = coppice.ask("status")["pools"]
    innocent = len(coppice.events("exit", pool="db"))
    print(f"\n{guard}, database of {database}: {len(load.failures)} of "
          f"{len(load.failures) + len(load.replies)} requests lost, database killed {innocent} "
          f"times, {sum(each['ooms'] for each in pools)} OOM kills, "
          f"{len(coppice.events('exit', pool='web'))} workers ended, "
          f"slowest status {slowest:.2f} s")
    assert coppice.events("exit"), "memory never ran out"
    if guard == "coppice":
        assert processes.alive(database_pid) and not load.failures and not coppice.events("oom")
