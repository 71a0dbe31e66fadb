"""Which limit an OOM kill is put down to, and memory that no worker holds."""

import shutil
import tempfile

import pytest

from harness import MIB, pool, processes, sh, stays, until
from harness.masters import forks, master, master_pid


@pytest.mark.guest
@pytest.mark.parametrize("memory", [{}, {"max": "500M", "pool_max": "600M"}], ids=["bare", "held"])
@pytest.mark.parametrize("steps", ["take go allocate 400M", "fork [ take go allocate 400M ]"],
                         ids=["itself", "child"])
def test_a_kill_for_the_enclosing_cgroups_limit_names_that_one(coppice, memory, steps):
    coppice.run(web=pool(f"ready {steps}", memory=memory))
    pids = coppice.ready("web")
    coppice.parent_cgroups[0].limit_memory("96M")
    coppice.touch("go")
    event = coppice.event("oom")
    assert "limit of 96 MiB of the container or unit" in event["message"]
    assert event["limit_bytes"] == 96 * MIB
    coppice.ready("web", without=pids)


@pytest.mark.guest
def test_a_kill_for_the_hosts_memory_says_so(coppice):
    coppice.settings["keep_free"] = "off"
    coppice.run(web=pool("ready take go repeat [ allocate 64M ]",
                         memory={"max": "64G", "recycle_at": "off"}))
    pids = coppice.ready("web")
    coppice.touch("go")
    event = coppice.event("oom")
    assert "the host itself" in event["message"] and event["limit_bytes"] is None
    coppice.ready("web", without=pids)


@pytest.mark.cgroups
def test_a_worker_whose_cache_once_filled_its_limit_is_not_blamed_for_its_pools(coppice):
    coppice.run(web=pool("if first-{slot} [ allocate 30M ] ready take go-{slot} cache file 60M "
                         "allocate 34M", workers=2, oom_score_adj=0,
                         memory={"max": "40M", "recycle_at": "off", "pool_max": "56M",
                                 "pool_recycle_at": "off"}))
    coppice.ready("web")
    coppice.touch("first-0")
    coppice.ask("restart", "web:0")
    coppice.touch("go-1")
    assert "memory.pool_max of 56 MiB" in coppice.event("oom")["message"]


@pytest.mark.cgroups
def test_a_master_outlives_the_kill_of_its_helper(coppice):
    coppice.run(app=master("escape [ take go allocate 64M ] master 1 [ ]",
                           memory={"pool_max": "32M", "pool_recycle_at": "off"}))
    forks(coppice, 1)
    parent = master_pid(coppice)
    coppice.touch("go")
    assert "has lost a helper" in coppice.event("oom", pid=parent)["message"]
    stays(lambda: processes.alive(parent))


@pytest.mark.cgroups
def test_shared_memory_that_outlives_its_worker_is_named_until_it_is_deleted(coppice):
    folder = tempfile.mkdtemp(dir="/dev/shm")
    try:
        coppice.run(web=pool(sh(f"head -c 16M /dev/zero > {folder}/$$; echo up; exec sleep 600"),
                             start={"ready": {"log": "up"}}, memory={"pool_max": "128M"}))
        coppice.ready("web")
        coppice.ask("recycle", "web")
        until(lambda: "MiB of shared memory was left behind" in coppice.notes("web"))
        assert "/dev/shm" in coppice.notes("web")
    finally:
        shutil.rmtree(folder)
    until(lambda: "left behind" not in coppice.notes("web"))
