"""No page counts twice, and nothing that a hard limit would count is missed."""

import tempfile

import pytest

from harness import DISK, GUEST, MIB, TIMEOUT, WORKER, cgroups, pool, stays, until
from harness.masters import forks, master
from harness.users import NOBODY

# Root as a container has it: it may not read the page tables of another user's process.
WITHOUT_PTRACE = ["setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-perfmon"]
DROP = f"become {NOBODY} {NOBODY}"


def size_of(coppice, name):
    return coppice.workers(name)[0]["memory_bytes"] or 0


def without_cgroups(coppice):
    coppice.settings["cgroups"] = "off"


@pytest.mark.root
def test_pages_whose_sharing_is_hidden_never_count_twice(coppice):
    without_cgroups(coppice)
    coppice.launcher = WITHOUT_PTRACE
    child = f"{DROP} await grow-$$ allocate 48M"
    coppice.run(
        app=master(f"allocate 20M master 3 [ {child} ]",
                   memory={"pool_recycle_at": "50M", "pool_max": "76M"}),
        tree=pool(f"allocate 20M fork [ {DROP} ] fork [ {DROP} ] ready", memory={"max": "48M"}))
    pids, tree = forks(coppice, 3), coppice.ready("tree")
    until(lambda: all("CAP_SYS_PTRACE" in coppice.notes(name) for name in ("app", "tree")))
    stays(lambda: (coppice.pids("app"), coppice.pids("tree")) == (pids, tree))
    assert 19 * MIB < coppice.pool("app")["memory_bytes"] < 24 * MIB

    coppice.touch(f"grow-{pids[1]}")
    assert {pids[0], pids[2]} < set(forks(coppice, 3, without=[pids[1]]))
    assert coppice.event("recycle")["pid"] == pids[1] and coppice.events("oom") == []


@pytest.mark.root
def test_what_hidden_workers_add_to_their_master_is_summed(coppice):
    without_cgroups(coppice)
    coppice.launcher = WITHOUT_PTRACE
    coppice.run(app=master(f"allocate 20M master 3 [ {DROP} allocate 10M ]"))
    forks(coppice, 3)
    until(lambda: 43 * MIB < (coppice.pool("app")["memory_bytes"] or 0) < 53 * MIB)


@pytest.mark.root
def test_measure_ends_no_job_for_pages_whose_sharing_is_hidden(coppice):
    job = f"allocate 20M fork [ {DROP} ] fork [ {DROP} ] sleep 0.5 exit 0".split()
    done = coppice.spawn([*WITHOUT_PTRACE, coppice.program, "measure", "--cgroups", "off",
                          "--memory-max", "40M", "--", WORKER, *job])
    assert done.wait(TIMEOUT) == 0, coppice.read("stderr")


@pytest.mark.contract
def test_a_child_of_vfork_is_not_a_second_copy(coppice):
    steps = "allocate 20M ready await go repeat [ vfork 0.3 vfork 0.002 append rounds 1 ]"
    coppice.run(web=pool(steps, memory={"max": "32M"}),
                app=master(f"master 1 [ {steps.replace('ready', '').replace('rounds', 'more')} ]",
                           memory={"max": "32M"}))
    pids = coppice.ready("web"), forks(coppice, 1)
    coppice.touch("go")
    until(lambda: coppice.read("rounds").count("\n") > 5 or coppice.events("exit"))
    assert (coppice.pids("web"), coppice.pids("app")) == pids
    assert coppice.events("recycle") == []


@pytest.mark.contract
def test_a_worker_is_recycled_wherever_in_its_tree_it_grows(coppice):
    ways = {"early-child": "fork [ await go allocate 16M ]",
            "late-child": "await go fork [ allocate 16M ]",
            "mapping": "await go share 16M",
            "memfd": "await go memfd 16M"}
    limit = {"recycle_at": "12M"}
    pools = {f"own-{name}": pool(steps, memory=limit) for name, steps in ways.items()}
    pools.update({f"fork-{name}": master(f"master 1 [ {steps} ]", memory=limit)
                  for name, steps in ways.items()})
    coppice.run(**pools)
    for name in pools:
        until(lambda: coppice.workers(name, "ready"))
        if coppice.settings["cgroups"] == "auto" and name.startswith("fork"):
            until(lambda: cgroups.folder_of(coppice.pids(name)[0]).name != "master")
    assert coppice.events("recycle") == []
    coppice.touch("go")
    for name in pools:
        assert 12 * MIB < coppice.event("recycle", pool=name)["memory_bytes"] < 20 * MIB, name


@pytest.mark.contract
def test_shared_memory_that_the_master_made_is_not_a_forks(coppice):
    coppice.run(app=master("memfd 16M share 16M master 1 [ rewrite append done 1 ]",
                           memory={"recycle_at": "12M"}))
    pids = forks(coppice, 1)
    coppice.lines("done")
    stays(lambda: coppice.pids("app") == pids and size_of(coppice, "app") < 4 * MIB, 2.5)


@pytest.mark.cgroups
@pytest.mark.parametrize("limit", ["max", "pool_max"])
def test_kernel_memory_that_cannot_be_reclaimed_has_the_worker_recycled(coppice, limit):
    leak = "take {} pipes 8M 20M".format
    limits = {limit: "32M", limit.replace("max", "recycle_at"): "8M"}
    coppice.run(web=pool(f"ready {leak('own')}", memory=limits),
                app=master(f"master 1 [ {leak('fork')} ]", memory=limits))
    [own], [fork] = coppice.ready("web"), forks(coppice, 1)
    until(lambda: cgroups.folder_of(fork).name != "master")
    coppice.touch("own")
    coppice.touch("fork")
    for pid in own, fork:
        assert coppice.event("recycle", pid=pid)["memory_bytes"] > 6 * MIB
    assert coppice.events("oom") == []


@pytest.mark.cgroups
def test_kernel_caches_and_pages_given_back_do_not_count(coppice):
    with tempfile.TemporaryDirectory(dir=DISK) as folder:
        # The names take 37 MiB. A hard limit below that can kill before the kernel has freed them.
        coppice.run(
            names=pool(f"ready look-up {2000 if GUEST else 200_000} "
                       f"append {coppice.folder}/done 1", directory=folder,
                       memory={"recycle_at": "24M", "max": "64M"}),
            lazy=pool("ready allocate 4M give-back allocate 4M give-back append done 1",
                      memory={"recycle_at": "6M", "max": "12M"}))
        pids = coppice.ready("names"), coppice.ready("lazy")
        coppice.lines("done", 2)
        stays(lambda: (coppice.pids("names"), coppice.pids("lazy")) == pids, 1.5)
        assert coppice.events("recycle") == []


@pytest.mark.cgroups
def test_a_file_that_is_locked_in_memory_counts(coppice):
    with tempfile.TemporaryDirectory(dir=DISK) as folder:
        coppice.run(web=pool(f"ready take go cache {folder}/file 6M lock {folder}/file",
                             memory={"recycle_at": "4M", "max": "32M"}))
        [pid] = coppice.ready("web")
        coppice.touch("go")
        assert coppice.event("recycle")["pid"] == pid


@pytest.mark.cgroups
@pytest.mark.parametrize("pool_max, counts", [("90%", True), ("56M", False)])
def test_a_share_of_the_containers_limit_is_judged_by_the_containers_count(
        coppice, pool_max, counts):
    without_cgroups(coppice)
    coppice.parent_cgroups[0].create()
    for folder in coppice.parent_cgroups[0].folders:
        for limit in folder / "memory.max", folder / "memory.limit_in_bytes":
            if limit.exists():
                limit.write_text("1G")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        coppice.spawn([WORKER, "allocate", "64M", "append", "stranger", "1"])
        coppice.lines("stranger")
        coppice.run(web=pool(f"cache {folder}/file 128M allocate 8M ready",
                             memory={"pool_max": pool_max}))
        coppice.ready("web")
        # What Coppice's two processes share is taken off twice, and is much under the sanitizers.
        least, most = (24 * MIB, 144 * MIB) if counts else (8 * MIB, 24 * MIB)
        until(lambda: least <= (coppice.pool("web")["memory_bytes"] or 0) < most)


@pytest.mark.parametrize("key", ["recycle_at", "max", "pool_max"])
def test_a_soft_limit_above_all_the_memory_there_is_gets_a_warning(coppice, key):
    available = coppice.json("doctor")["memory_bytes"] // MIB
    for size, warned in (available * 2, True), (available // 2, False):
        coppice.write(web=pool(memory={key: f"{size}M"}))
        advice = f"lower it to {available * 4 // 5}M"
        assert (advice in coppice.cli("check", coppice.policy).stderr) == warned
