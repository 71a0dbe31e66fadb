"""A stand-in for salt-master 3006: its process tree, titles and timing, and none of its code.

It speaks HTTP where Salt speaks ZeroMQ. A request for /pillar leaks 40 MiB.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

POLL_SECONDS = 10
START_SECONDS = 2
title = "salt-master"


def append_to_title(words: str) -> None:
    global title
    title += " " + words
    with contextlib.suppress(ImportError):
        import setproctitle
        setproctitle.setproctitle(title)


def fork(name: str, role: Callable[[], object]) -> int:
    pid = os.fork()
    if pid == 0:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # at once, whatever it is doing
        append_to_title(name)
        role()
        os._exit(1)
    return pid


def manage(own_title: str, roles: dict[str, Callable[[], object]]) -> NoReturn:
    """A child that dies is a zombie until the next poll, and comes back without its number."""
    children = {fork(name, role): name for name, role in roles.items()}
    append_to_title(own_title)

    def stop(*_: object) -> NoReturn:
        for pid in children:
            os.kill(pid, signal.SIGTERM)
        for pid in children:
            os.waitpid(pid, 0)
        os._exit(0)

    signal.signal(signal.SIGTERM, stop)
    while True:
        time.sleep(POLL_SECONDS)
        for pid in list(children):
            if os.waitpid(pid, os.WNOHANG)[0]:
                name = children.pop(pid)
                children[fork(name.partition("-")[0], roles[name])] = name


def have_threads(count: int) -> None:
    for _ in range(count - 1):
        threading.Thread(target=time.sleep, args=[10**9], daemon=True).start()


def queue(to_workers: socket.socket) -> None:
    have_threads(5)
    host, port = sys.argv[1].split(":")
    ret_port = socket.create_server((host, int(port)))
    while True:
        with ret_port.accept()[0] as client:
            socket.send_fds(to_workers, [b"."], [client.fileno()])


def worker(from_queue: socket.socket) -> None:
    have_threads(3)
    time.sleep(START_SECONDS)
    from_queue.setblocking(False)
    poller = select.epoll()
    poller.register(from_queue, select.EPOLLIN)
    kept = []
    while True:
        poller.poll()
        with contextlib.suppress(OSError):  # a sibling was quicker, or the client has gone
            with socket.socket(fileno=socket.recv_fds(from_queue, 1, 1)[1][0]) as client:
                if b" /pillar " in client.recv(4096):
                    kept.append(b"x" * (40 << 20))
                    os.system("sleep 1")
                time.sleep(0.2)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n%d\n" % os.getpid())


def request_server() -> NoReturn:
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    workers = {f"MWorker-{number}": lambda: worker(far) for number in range(3)}
    manage("ReqServer_ProcessManager", {"MWorkerQueue": lambda: queue(near), **workers})


manage("MainProcess", {"PubServerChannel._publish_daemon": signal.pause,
                       "EventPublisher": signal.pause, "Maintenance": signal.pause,
                       "ReqServer": request_server, "FileServerUpdate": signal.pause})
