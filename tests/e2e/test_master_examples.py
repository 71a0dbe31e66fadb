"""The examples that have a master, run as their READMEs say."""

import re
import time
import urllib.request

import pytest

from harness import PATIENCE, SOURCE, Load, free_address, processes, until
from real_masters import hide_setproctitle


def copy_example(coppice, name):
    """Returns the address that it will serve on."""
    addresses = {"127.0.0.1:8080": free_address(), "127.0.0.1:9000": free_address()}
    for path in filter(lambda each: each.is_file(), (SOURCE / "examples" / name).iterdir()):
        text = re.sub(r"127\.0\.0\.1:\d+", lambda found: addresses[found[0]], path.read_text())
        (coppice.folder / path.name).write_text(text)
    return addresses["127.0.0.1:8080"]


def pid_that_answers(address, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}{path}", timeout=PATIENCE) as reply:
        return int(reply.read())


def only_the_leaking_worker_goes(coppice, name, address, path):
    until(lambda: len(coppice.pids(name)) == 3)
    master = coppice.pool(name)["master_pid"]
    before = {master, *processes.descendants(master)}
    with Load(address, clients=1) as load:
        victim = pid_that_answers(address, path)
        assert len(coppice.ready(name, without=[victim])) == 3
    assert [each["pid"] for each in coppice.events("recycle")] == [victim]
    assert [pid for pid in before if not processes.alive(pid)] == [victim]
    assert load.failures == coppice.events("warning", pool=name) == []


@pytest.mark.parametrize("example, name", [("gunicorn", "web"), ("php-fpm", "php")])
def test_a_report_costs_one_worker_and_no_request(coppice, example, name):
    address = copy_example(coppice, example)
    coppice.start()
    coppice.cli("wait")
    only_the_leaking_worker_goes(coppice, name, address, "/report")


@pytest.mark.parametrize("titles", [True, False])
def test_the_stand_in_for_salt_gives_up_one_worker_once_it_is_idle(coppice, titles):
    address = copy_example(coppice, "salt-style-master")
    if not titles:
        with coppice.policy.open("a") as policy:
            print(f'env.PYTHONPATH = "{hide_setproctitle(coppice)["PYTHONPATH"]}"', file=policy)
    coppice.start()
    coppice.cli("wait")
    until(lambda: len(processes.descendants(coppice.pool("salt")["master_pid"])) == 9)
    only_the_leaking_worker_goes(coppice, "salt", address, "/pillar")

    names = sorted(processes.command(pid)[0].split()[-1] for pid in coppice.pids("salt"))
    pattern = r"MWorker MWorker-\d MWorker-\d" if titles else r"(/usr/bin/python3 ?){3}"
    assert re.fullmatch(pattern, " ".join(names))


@pytest.mark.cgroups
def test_a_master_that_burns_cpu_is_reported_and_then_held(coppice):
    copy_example(coppice, "cpu-burning-master")
    # On a busy machine, 15% is more than even a spinning process gets.
    coppice.policy.write_text(coppice.policy.read_text().replace('above = "15%"', 'above = "3%"'))
    coppice.start()
    warning = coppice.event("warning", reason="cpu")
    master = coppice.pool("cluster")["master_pid"]
    assert warning["pid"] == master and "the master of cluster uses" in warning["message"]

    coppice.policy.write_text(coppice.policy.read_text().replace("# master.", "master."))
    coppice.cli("reload")
    began, used = time.monotonic(), processes.cpu_seconds(master)
    until(lambda: processes.cpu_seconds(master) > used + 0.4)
    assert 0.4 / (time.monotonic() - began) < 0.18
    until(lambda: "wants" in coppice.cli("explain", "cluster").stdout)  # not "uses": it is held
    assert coppice.pool("cluster")["master_pid"] == master
