"""What a wrap does beyond an init: recycling, profiles, and speaking to a service manager."""

import os
import signal
import socket

import pytest

from harness import PATIENCE, Load, free_address, post, processes, stays, until, worker
from harness.wrapping import PATHS, Wrap

QUICK = ["--set", "start.ready=100ms"]


@pytest.fixture
def wrap(coppice):
    return Wrap(coppice, "plain")


def test_running_out_of_memory_ends_it_as_it_would_a_container(coppice, wrap):
    assert wrap.run(worker("allocate 60M"), "--memory-max", "30M",
                    "--set", "memory.recycle_at=off") == 137
    assert "ran out of memory" in coppice.read("stderr")


def test_of_several_workers_the_one_that_fails_gives_the_status(wrap):
    assert wrap.run(["sh", "-c", "exit $((COPPICE_SLOT * 7))"], "--set", "workers=2") == 7


def test_term_is_followed_by_kill_after_the_stop_timeout(coppice, wrap):
    wrap.start(worker("ignore-term append up yes"), "--set", "stop.timeout=200ms")
    coppice.lines("up")
    assert wrap.stop() == 137
    assert "stop.timeout" in coppice.read("stderr")


def test_an_interrupt_in_the_middle_of_a_recycle_ends_it(coppice, wrap):
    wrap.start(worker("on-stop [ append leaving yes await go ] append lives $$"),
               "--socket", coppice.socket, *QUICK)
    coppice.lines("lives")
    coppice.ready("main")
    coppice.cli("recycle", "main", "--no-wait")
    coppice.lines("leaving")
    wrap.send(signal.SIGINT)
    coppice.event("shutdown")
    coppice.touch("go")
    assert wrap.status() == 0
    assert len(coppice.lines("lives")) == 1


def test_the_command_outlasts_the_daemon_and_an_upgrade(coppice, wrap):
    wrap.start(worker("stop-on 10 on-stop [ exit 6 ] append lives $$ say") + [os.fsdecode(b"\xff")],
               "--socket", coppice.socket, *QUICK)
    coppice.lines("lives")
    pids = coppice.ready("main")
    coppice.keeper = wrap.process
    coppice.kill_daemon()
    coppice.cli("upgrade")
    assert coppice.ready("main") == pids
    coppice.cli("recycle", "main")
    assert coppice.lines("stdout", 2) == ["\ufffd"] * 2
    assert processes.read(coppice.ready("main")[0], "cmdline").endswith("say\0\ufffd\0")
    wrap.send(signal.SIGUSR1)
    assert wrap.status() == 6
    assert not coppice.socket.exists()


def test_with_listen_a_recycle_loses_no_request(coppice, wrap):
    address = free_address()
    wrap.start(worker("append up yes ready serve"), "--socket", coppice.socket,
               "--set", f"listen=['{address}']", "--set", "start.ready=notify")
    coppice.lines("up")
    with Load(address) as load:
        for _ in range(3):
            coppice.cli("recycle", "main")
    assert load.failures == [] and len(set(load.replies)) > 1
    assert wrap.stop() == 0


def master(*signals):
    traps = "".join(f"trap 'echo {name} >>heard' {name};" for name in signals)
    return ["sh", "-c", f"""{traps} trap 'echo QUIT >>heard; read _ <gate; exit' QUIT
            mkfifo gate; sleep 600 & echo $! >up; while :; do wait; done"""]


def test_with_a_profile_term_and_hup_are_the_masters_own_stop_and_reload(coppice, wrap):
    wrap.start(master("TERM", "HUP", "USR2"), "-g", "--profile", "php-fpm")
    child = coppice.lines("up")[0]
    wrap.send(signal.SIGHUP)
    assert coppice.lines("heard") == ["USR2"]
    assert processes.alive(child)
    wrap.send(signal.SIGTERM)
    assert coppice.lines("heard", 2) == ["USR2", "QUIT"]
    wrap.send(signal.SIGTERM)
    stays(lambda: processes.alive(child), 0.2)
    (coppice.folder / "gate").write_text("\n")
    wrap.status()
    assert coppice.lines("heard") == ["USR2", "QUIT"]


def test_hup_is_kept_from_a_master_that_it_would_kill(coppice, wrap):
    wrap.start(worker("append up $$"), "--profile", "salt-master")
    pid = coppice.lines("up")[0]
    wrap.send(signal.SIGHUP)
    until(lambda: "SIGHUP is not passed on" in coppice.read("stderr"))
    assert processes.alive(pid)
    assert wrap.stop() == 0


@pytest.mark.cgroups
@pytest.mark.parametrize("given, seen", [({}, "1"), ({"GOMAXPROCS": "7"}, "7")])
def test_gomaxprocs_follows_the_cpu_limit_unless_it_is_set(coppice, wrap, given, seen):
    assert wrap.run(["printenv", "GOMAXPROCS"], "--cpu-max", "50%", env=given) == 0
    assert coppice.lines("stdout") == [seen]


class Manager:
    """What stands in systemd's place: a notify socket."""

    def __init__(self, coppice):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(coppice.folder / "notify"))
        self.socket.settimeout(PATIENCE)
        self.env = {"NOTIFY_SOCKET": self.socket.getsockname()}

    def hears(self, start):
        """All messages up to one that starts so."""
        heard = [self.socket.recv(4096).decode()]
        while not heard[-1].startswith(start):
            heard.append(self.socket.recv(4096).decode())
        return heard


def test_readiness_and_progress_reach_the_service_manager(coppice, wrap):
    manager = Manager(coppice)
    wrap.start(worker("notify STATUS=loading notify EXTEND_TIMEOUT_USEC=5000000 sleep 1.2 "
                      "notify STATUS=loaded ready"),
               "--set", "start.timeout=1h", "--set", "stop.timeout=10m", env=manager.env)
    assert manager.hears("READY") == [
        "STATUS=loading", "EXTEND_TIMEOUT_USEC=5000000", "STATUS=loaded", "READY=1"]
    wrap.send(signal.SIGTERM)
    stopping, extension = manager.hears("EXTEND")
    assert stopping == "STOPPING=1" and int(extension.partition("=")[2]) > 600e6
    assert wrap.status() == 0


def test_the_units_watchdog_is_kept_on_the_command(coppice, wrap):
    manager = Manager(coppice)
    wrap.start(worker("append lives $$ ready"), *PATHS["daemon"],
               env={**manager.env, "WATCHDOG_USEC": "1500000"})
    until(lambda: manager.hears("WATCHDOG=1") and len(coppice.lines("lives")) > 1)
    assert "has not fed its watchdog" in coppice.read("stderr")
    manager.socket.close()
    wrap.stop()


def test_a_hung_daemon_is_replaced_before_the_watchdog_bites(coppice):
    manager = Manager(coppice)
    coppice.environment.update(manager.env, WATCHDOG_USEC="3000000")
    coppice.run(web={"command": worker("ready"), "start": {"ready": "notify"}})
    pids = coppice.ready("web")
    manager.hears("WATCHDOG=1")
    daemon = coppice.supervisor()["pid"]
    os.kill(daemon, signal.SIGSTOP)
    until(lambda: not processes.alive(daemon))
    coppice.answers(not_from=daemon)
    coppice.daemon_kills = coppice.supervisor()["daemon_restarts"]
    assert coppice.ready("web") == pids


def activation(*addresses):
    words = [word for address in addresses for word in ("--listen", address)]
    return ["systemd-socket-activate", *words]


@pytest.mark.parametrize("path", PATHS)
def test_activated_sockets_pass_through_a_wrap(coppice, path):
    wrap, address = Wrap(coppice, path), free_address()
    wrap.start(worker("serve"), before=activation(address))
    coppice.lines("stderr")
    assert processes.parent(post(address)) == wrap.pid
    assert wrap.stop() == 0


def test_run_takes_an_activated_socket_for_the_pool_that_lists_it(coppice):
    address, path = free_address(), coppice.folder / "web.sock"
    coppice.launcher = activation(address, path)
    coppice.write(**{name: {"command": worker("serve"), "listen": [place]}
                     for name, place in (("local", path), ("remote", address))})
    coppice.launch()
    coppice.lines("stderr", 2)
    assert [int(post(address))] == coppice.pids("remote")
    coppice.cli("upgrade")
    coppice.cli("stop", "local")
    assert path.is_socket()
    coppice.cli("start", "local", "--no-wait")
    assert [int(post(path))] == coppice.pids("local")
    coppice.stop()
    assert path.is_socket()
