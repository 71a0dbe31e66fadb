"""What the end-to-end tests are written with."""

from . import processes
from .cgroups import KERNEL_MODE
from .control import Refused
from .load import Load, free_address, get, post
from .places import BIN, BUILD, COPPICE, DISK, GUEST, SOURCE, WORKER
from .policy import MIB, pool, sh, worker
from .processes import output_of
from .supervisor import Supervisor
from .waiting import PATIENCE, stays, until

__all__ = [
    "BIN", "BUILD", "COPPICE", "DISK", "GUEST", "KERNEL_MODE", "MIB", "PATIENCE", "SOURCE",
    "WORKER", "Load", "Refused", "Supervisor", "free_address", "get", "output_of", "pool", "post",
    "processes", "sh", "stays", "until", "worker",
]
