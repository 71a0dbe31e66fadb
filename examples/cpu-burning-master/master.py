"""A master with two idle workers. It polls for their exits with no pause, and so burns a core."""

import os
import signal

workers: set[int] = set()
while True:
    while len(workers) < 2:
        pid = os.fork()
        while pid == 0:
            signal.pause()
        workers.add(pid)
    workers.discard(os.waitpid(-1, os.WNOHANG)[0])
