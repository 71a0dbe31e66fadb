"""Coppice as PID 1 under podman, with the rights and the limit that containers really have."""

import json
from pathlib import Path

import pytest

from harness import MIB, SOURCE, Load, free_address, processes, stays, until
from harness.cgroups import folder_of
from harness.containers import RIGHTS, Container, in_network_of, make_image
from harness.handing_over import recycle_under_load

pytestmark = pytest.mark.containers

QUICK = "--set start.ready=100ms --set recycle.settle=100ms"
# 90% of 128 MiB puts the soft limit at 104 and the hard at 115, and 40 + 67 lies between.


@pytest.fixture(scope="session")
def image(programs, tmp_path_factory):
    return make_image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def container(image):
    container = Container(image)
    yield container
    container.close()


def steps(text):
    return ["/test-worker", *text.split()]


def exits(container):
    return [each["exit_code"] for each in container.events("exit")]


def test_it_names_the_containers_limit_and_a_soft_limit_that_cannot_be_reached(container):
    container.start("root", "--recycle-at", "400M", "--", "/coppice", "doctor", "--json")
    assert container.exit_status() == 0
    assert "cannot reach 400 MiB" in container.read("stderr")
    assert "lower it to 102M" in container.read("stderr")
    report = json.loads(container.read("stdout"))
    assert (report["memory_bytes"], report["memory_is_limited"]) == (128 * MIB, True)
    assert report["cgroups"] == "none" and "SYS_PTRACE" in " ".join(report["remedies"])


def test_a_leak_is_recycled_and_the_container_ends_with_its_commands_status(container):
    container.wrap("nobody", "--recycle-at 40M --set start.ready=100ms", steps(
        "if again [ await end exit 7 ] append again 1 escape [ take grow leak 20M 60M ]"))
    first = container.ready("main")
    container.touch("grow")
    container.ready("main", without=first)
    assert exits(container) == [0]
    container.touch("end")
    assert container.exit_status() == 7


def test_workers_that_share_pages_in_secret_are_not_killed_and_a_leaker_still_goes(container):
    container.wrap("root", f"--profile generic --pool-memory-max 90% {QUICK}", steps(
        "allocate 40M master 3 [ become 65534 65534 await grow-$$ allocate 67M ]"))
    victim, *others = pids = container.forks(3)
    until(lambda: "CAP_SYS_PTRACE" in container.notes("main"))
    stays(lambda: container.pids("main") == pids, 1)
    assert 36 * MIB < container.pool("main")["memory_bytes"] < 48 * MIB

    container.touch(f"grow-{victim}")
    assert set(others) < set(container.forks(3, without=[victim]))
    assert [each["pid"] for each in container.events("recycle")] == [victim]
    assert container.events("oom") == [] and container.stop() == 0


def test_a_share_of_its_limit_counts_the_files_in_dev_shm(container):
    # The image is in a tmpfs, so Coppice's own code is taken off the count too: some 7 MiB.
    container.wrap("nobody", "--pool-memory-max 90% --set start.ready=100ms", steps(
        "if again [ sleep 999 ] append again 1 cache /dev/shm/data 50M take grow allocate 63M"))
    first = container.ready("main")
    container.touch("grow")
    container.ready("main", without=first)
    assert container.event("recycle")["memory_bytes"] < 75 * MIB
    assert exits(container) == [0] and container.stop() == 0


@pytest.mark.parametrize("rights", RIGHTS)
def test_a_handover_under_yama(container, rights):
    """Neither has CAP_SYS_PTRACE, and the server is not the first process of its tree."""
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text("1")
    address = free_address()
    container.wrap(rights, "--handover", steps(f"fork [ bind {address} serve-kept ]"))
    recycle_under_load(container, "main", address, times=2)
    assert container.stop() == 0


def install_app(container, name, address=""):
    text = (SOURCE / "tests/e2e/masters/apps" / name).read_text()
    text = text.replace("$folder", str(container.folder)).replace("$address", address)
    (container.folder / name).write_text(text)


def recycles_a_leaker_under_load(container, address):
    victim, _ = container.forks(2)
    (container.folder / "signs").mkdir()
    with Load(address) as load:
        stays(lambda: container.events("recycle") == [])
        container.touch(f"signs/leak-{victim}")
        container.forks(2, without=[victim])
    assert load.failures == []
    assert [each["pid"] for each in container.events("recycle")] == [victim]
    assert container.events("oom") == [] and container.stop() == 0


def test_gunicorn_with_preload_and_workers_of_another_user(container):
    """A plain sum of its three processes is above the pool's limit."""
    address = free_address()
    install_app(container, "app.py")
    (container.folder / "large.py").write_text("from app import *\nloaded = b'x' * (32 << 20)\n")
    container.wrap(
        "root", "--profile gunicorn --pool-memory-max 90% --recycle-at 64M --set recycle.settle=1s",
        ["gunicorn", "--preload", "--workers=2", "--user=65534", "--group=65534",
         "--worker-tmp-dir=/dev/shm", "--timeout=90", f"--bind={address}", "large"], mount_usr=True)
    recycles_a_leaker_under_load(container, address)


@pytest.mark.parametrize("rights", RIGHTS)
def test_nginx(container, rights):
    address = free_address()
    install_app(container, "App.pm")
    install_app(container, "nginx.conf", address)
    settings = container.folder / "nginx.conf"
    settings.write_text(settings.read_text().replace("processes 3", "processes 2"))
    container.wrap(
        rights, f"--profile nginx --pool-memory-max 90% --recycle-at 16M {QUICK}",
        ["nginx", "-p", container.folder, "-e", "stderr", "-c", settings, "-g", "daemon off;"],
        mount_usr=True)
    recycles_a_leaker_under_load(container, address)


def test_gunicorn_in_a_container_is_helped_from_outside(container, coppice):
    """It has its own pids and network, and no Coppice in it."""
    address = free_address()
    install_app(container, "app.py")
    container.start_program("root", ["/usr/bin/gunicorn", "--workers=2", "--threads=2",
                                     "--worker-tmp-dir=/dev/shm", "--timeout=90",
                                     f"--bind={address}", "app"], mount_usr=True, network="none")
    master = container.first_process()
    coppice.watch("--cgroup", folder_of(master), "--profile", "gunicorn", "--recycle-at", "48M",
                  "--enforce")
    until(lambda: len(coppice.ready("main")) == 2)
    victim, _ = coppice.pids("main")
    (container.folder / "signs").mkdir()
    with in_network_of(master), Load(address, clients=2, kept=4) as load:
        container.touch(f"signs/leak-{processes.status(victim)['NSpid'].split()[-1]}")
        until(lambda: len(coppice.ready("main", without=[victim])) == 2)
    assert load.failures == [] and load.reused
    assert [each["pid"] for each in coppice.events("recycle")] == [victim]
    assert coppice.pool("main")["limits"]["pool_max"] == 128 * MIB
    assert container.stop() == 0
