"""One look at a time, so that a test can change a process between two of them."""

import json

from . import processes
from .places import COPPICE

# A Python program that leaks 10 MB a second.
HOARDER = """
import time
hoard = []
while len(hoard) < 3000:
    hoard.append(bytearray(100_000))
    time.sleep(0.01)
"""


class Looks:
    def __init__(self, coppice, pid, launcher=(), room=1 << 30, seconds=120):
        self.coppice, self.pid, self.launcher = coppice, pid, launcher
        self.job = {"reads_memory": True, "samples_cpu": False, "least_hot": 0.25, "room": room,
                    "time_limit": int(seconds * 1e6)}
        self.summary = ""

    def take(self, expect=0):
        """What grew since the last one, or at first what is largest."""
        targets = [[pid, int(processes.stat(pid)[19]), -1]
                   for pid in [self.pid, *processes.descendants(self.pid)]]
        job = json.dumps({**self.job, "targets": targets}) + "\n" + self.summary
        answer = processes.output_of(*self.launcher, COPPICE, "reader", input=job, expect=expect,
                                     env=self.coppice.environment)
        found, _, self.summary = answer.partition("\n")
        return json.loads(found)
