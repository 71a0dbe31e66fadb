"""A worker for record.py on CPython. Its garbage is in cycles, so it waits for the collector."""

import random
import sys


def objects(count: int) -> list[bytes]:
    return [b"x" * random.randrange(900, 1050) for _ in range(count)]


kept: list[bytes] = []
held: list[bytes] = []
for line in sys.stdin:
    keep, hold, churn = map(int, line.split())
    for garbage in objects(churn):
        cycle: list[object] = [garbage]
        cycle.append(cycle)
    kept += objects(keep)
    held += objects(hold - len(held))
    del held[:len(held) - hold]
