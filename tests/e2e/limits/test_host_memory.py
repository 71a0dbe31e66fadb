"""supervisor.keep_free, in a cgroup that stands for a container, and on a small host."""

import pytest

from harness import MIB, Load, free_address, pool, stays, until, worker

pytestmark = pytest.mark.cgroups


@pytest.fixture
def small(coppice):
    coppice.parent_cgroups[0].limit_memory("256M")
    coppice.settings["keep_free"] = "64M"
    return coppice


def test_the_worker_that_grows_goes_before_the_kernel_chooses_and_no_request_is_lost(small):
    address = free_address()
    small.run(large=pool("allocate 70M ready", memory={"recycle_at": "200M"}),
              web=pool("thread [ take leaks leak 12M 190M ] ready serve", workers=2,
                       listen=[address], memory={"recycle_at": "200M"}))
    large = small.ready("large")
    small.ready("web")
    with Load(address, clients=1) as load:
        small.touch("leaks")
        recycle = small.event("recycle")
        small.ready("web", without=[recycle["pid"]])
    assert (recycle["pool"], recycle["reason"]) == ("web", "host")
    assert recycle["memory_bytes"] > 30 * MIB and "has grown by" in recycle["message"]
    assert "supervisor.keep_free of 64 MiB" in small.event("warning", reason="host")["message"]
    assert (load.failures, small.events("oom"), small.pids("large")) == ([], [], large)
    assert len(small.events("recycle")) == 1


def test_a_wrapped_master_keeps_to_its_containers_limit(small):
    small.touch("leaks")
    small.wrap(worker("master 2 [ take leaks leak 16M 400M ]"), "--profile", "generic",
               "--keep-free", "40%")
    assert small.event("recycle")["reason"] == "host"
    until(lambda: small.pool("main")["recycles"] == 1)
    assert small.events("oom") == []


def test_memory_that_went_to_a_stranger_costs_no_worker(small):
    small.run(web=pool("allocate 20M ready", workers=2, memory={"recycle_at": "200M"}))
    pids = small.ready("web")
    small.settings["keep_free"] = "230M"
    small.write(web=pool("allocate 20M ready", workers=2, memory={"recycle_at": "200M"}))
    small.cli("reload")
    assert "no worker has grown" in small.event("warning", reason="host")["message"]
    assert "below supervisor.keep_free" in small.notes("web")
    stays(lambda: small.pids("web") == pids, 2)
