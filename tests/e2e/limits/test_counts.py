"""Descriptors and threads: shown, warned of, and recycled for."""

import pytest

from harness import pool, sh, stays, until, worker

OPENS = "ready take go repeat [ descriptor sleep 0.02 ]"


@pytest.mark.contract
def test_a_descriptor_leak_is_warned_of_with_a_forecast_though_nothing_was_set(coppice):
    coppice.touch("go")
    # The limit is the process's own, and the process is not the first of its tree.
    coppice.run(web=pool(sh('(ulimit -n 300; exec "$@"); :', *worker(OPENS.removeprefix("ready")))))
    warning = coppice.event("warning", reason="files")
    assert "open files, of a limit of 300, and " in warning["message"]
    until(lambda: coppice.workers("web")[0]["open_files"] == 300)
    assert coppice.workers("web")[0]["threads"] == 2
    assert "can have no more" in " ".join(coppice.cli("explain", "web").stdout.split())
    assert 'coppice_worker_open_files{pool="web",slot="0"} 300' in coppice.cli("metrics").stdout
    for command in "status", "top":
        assert {"FILES", "THREADS", "300/300"} <= set(coppice.cli(command).stdout.split())
    assert len(coppice.events("warning", reason="files")) == 1 and not coppice.events("recycle")


@pytest.mark.parametrize("keys", [{"workers": 2}, {"profile": "generic"}], ids=["own", "forked"])
def test_files_recycle_at_replaces_the_worker_that_leaks_them(coppice, keys):
    steps = OPENS if "workers" in keys else f"master 2 [ {OPENS.removeprefix('ready')} ]"
    coppice.run(web=pool(steps, limits={"nofile": 400}, files={"recycle_at": "20%"}, **keys))
    pids = until(lambda: len(found := coppice.ready("web")) == 2 and found)
    coppice.touch("go")
    recycle = coppice.event("recycle")
    assert recycle["reason"] == "files" and "files.recycle_at of 80" in recycle["message"]
    assert set(pids) - set(coppice.ready("web", without=[recycle["pid"]])) == {recycle["pid"]}


def test_threads_recycle_at_counts_threads_and_processes(coppice):
    coppice.touch("go")
    coppice.run(web=pool("ready take go repeat [ thread [ sleep 99 ] fork [ sleep 99 ] sleep 0.2 ]",
                         threads={"recycle_at": 12}))
    recycle = coppice.event("recycle")
    assert recycle["reason"] == "threads" and "threads.recycle_at of 12" in recycle["message"]


def test_a_limit_below_what_every_worker_needs_is_not_a_loop(coppice):
    coppice.run(web=pool("descriptor " * 20 + "ready", files={"recycle_at": 10}))
    assert "Fresh workers need as many" in coppice.event("warning", reason="files")["message"]
    stays(lambda: len(coppice.events("recycle")) == 2, 1.5)
