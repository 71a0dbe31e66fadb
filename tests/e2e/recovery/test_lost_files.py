"""Sockets and state files that are removed under a running supervisor are made again."""

import os
import shutil
import signal
import socket
import stat

import pytest

from harness import COPPICE, TIMEOUT, pool, processes, stays, until
from harness.users import NOBODY, acting_as


def remove(coppice, folder):
    """In one step, since it may be made again at any moment."""
    shutil.rmtree(folder.replace(coppice.folder / "removed"))


def fetch(path, request=b"GET /metrics HTTP/1.0\r\n\r\n"):
    """The start of the answer on a Unix socket, or nothing."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        try:
            connection.connect(str(path))
            connection.sendall(request)
            return connection.recv(4096)
        except OSError:
            return b""


@pytest.mark.smoke
def test_the_state_folder_is_made_again_and_its_workers_can_be_adopted(coppice):
    coppice.run(web=pool(workers=2))
    pids = coppice.ready("web")
    before = coppice.events()
    remove(coppice, coppice.state_dir)
    names = {"lock", "snapshot.jsonl", "events.jsonl", "learned.json", "notify-1", "notify-2"}
    until(lambda: {each.name for each in coppice.state_dir.glob("*")} == names)
    assert stat.S_IMODE(coppice.state_dir.stat().st_mode) == 0o711
    coppice.kill_all()
    coppice.start()
    assert coppice.ready("web") == pids and coppice.events()[:len(before)] == before


@pytest.mark.parametrize("name", ["snapshot.jsonl", "events.jsonl"])
def test_one_state_file_is_made_again(coppice, name):
    coppice.run(web=pool("sleep 0"))
    [pid] = coppice.ready("web")
    coppice.await_files()
    (coppice.state_dir / name).unlink()
    until(lambda: f'"pid":{pid},' in coppice.read(f"state/{name}"))


def test_a_second_supervisor_is_refused_before_anything_is_made_again(coppice):
    coppice.run(web=pool("append pids $$ ready"))
    pids = coppice.ready("web")
    daemon = coppice.supervisor()["pid"]
    coppice.await_files()
    processes.suspend(daemon)
    remove(coppice, coppice.state_dir)
    coppice.socket.unlink()
    assert coppice.spawn([COPPICE, "run", "-c", coppice.policy]).wait(TIMEOUT) == 1
    assert "another supervisor is already running" in coppice.read("stderr")
    os.kill(daemon, signal.SIGCONT)
    coppice.answers()
    assert coppice.ready("web") == pids and len(coppice.lines("pids")) == 1


@pytest.mark.root
def test_another_user_who_holds_the_name_of_the_lock_stops_nothing(coppice):
    def claims():
        held = {os.readlink(each) for each in os.scandir(f"/proc/{coppice.keeper.pid}/fd")}
        with open("/proc/net/unix") as table:
            rows = [line.split() for line in table if "@coppice-lock-" in line]
        return [row[-1] for row in rows if f"socket:[{row[-2]}]" in held]

    coppice.run(web=pool())
    coppice.ready("web")
    processes.suspend(daemon := coppice.supervisor()["pid"])
    [name] = claims()
    os.kill(daemon, signal.SIGCONT)
    coppice.stop()
    with socket.socket(socket.AF_UNIX) as other:
        with acting_as(NOBODY):
            other.bind("\0" + name[1:])
            other.listen()
        coppice.start()
        coppice.ready("web")


def test_the_control_and_metrics_sockets_are_made_again_with_their_folder(coppice):
    run = coppice.folder / "run"
    coppice.socket = coppice.settings["socket"] = run / "control.sock"
    coppice.settings["metrics"] = f"unix:{run}/metrics.sock"
    coppice.run(web=pool())
    pids = coppice.ready("web")
    coppice.kill_daemon()
    with coppice.connect('{"command": "events", "follow": true, "limit": 0}\n') as follower:
        follower.readline()
        remove(coppice, run)
        assert "is made again" in follower.readline()
    coppice.answers()
    until(lambda: b" 200 " in fetch(run / "metrics.sock"))
    assert coppice.ready("web") == pids and stat.S_IMODE(coppice.socket.stat().st_mode) == 0o600


def test_a_pool_whose_socket_is_gone_gets_a_new_one(coppice):
    path = coppice.folder / "web.sock"
    coppice.run(web=pool("ready serve", workers=2, listen=[f"unix:{path}"], listen_mode="660"),
                other=pool())
    pids, others = coppice.ready("web"), coppice.ready("other")
    path.unlink()
    coppice.ready("web", without=pids)
    assert b" 200 " in fetch(path) and stat.S_IMODE(path.stat().st_mode) == 0o660
    assert "web.sock is gone" in coppice.read("stderr") and coppice.pids("other") == others


def test_a_program_that_removes_its_socket_as_it_exits_is_not_recycled_for_ever(coppice):
    path = coppice.folder / "web.sock"
    coppice.run(web=pool("on-stop [ exec /bin/rm -f web.sock ] ready serve",
                         listen=[f"unix:{path}"], recycle={"surge": 1}))
    coppice.ready("web")
    path.unlink()
    until(lambda: "web is restarted" in coppice.read("stderr"))
    until(lambda: len(coppice.events("ready")) == 3)
    assert b" 200 " in fetch(path)


PINGER = """
import os, socket, sys, time
path = os.environ["NOTIFY_SOCKET"]
client = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
client.connect(path)
client.send(b"READY=1")
while True:
    text = b"WATCHDOG=1\\nSTATUS=" + (b"after" if os.path.exists("go") else b"before")
    try:
        client.send(text) if sys.argv[1] == "connected" else client.sendto(text, path)
    except OSError:
        pass
    time.sleep(0.05)
"""


def test_a_worker_is_heard_again_and_is_not_blamed_for_its_silence(coppice):
    kinds = "connected", "addressed"
    coppice.run(**{kind: pool(["/usr/bin/python3", "-Sc", PINGER, kind], start={"ready": "notify"},
                              health={"watchdog": "900ms"}) for kind in kinds})
    pids = [coppice.ready(kind) for kind in kinds]
    remove(coppice, coppice.state_dir)
    until(lambda: len(list(coppice.state_dir.glob("notify-*"))) == 2)
    coppice.kill_daemon()
    coppice.touch("go")
    until(lambda: all(coppice.workers(kind)[0]["status_text"] == "after" for kind in kinds))
    stays(lambda: [coppice.pids(kind) for kind in kinds] == pids)
