"""Holding the daemon still, so that it meets several things at once."""

import contextlib
import os
import signal

from . import processes
from .waiting import until


@contextlib.contextmanager
def stalled(coppice):
    daemon = coppice.supervisor()["pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        until(lambda: processes.stat(daemon)[0] == "T")
        yield
    finally:
        os.kill(daemon, signal.SIGCONT)
