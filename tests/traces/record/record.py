"""Records memory traces of real runtimes that leak, or do not, by construction.

Usage: record.py DIRECTORY [SECONDS [SEED]]

With a SEED, the runtimes, sizes, rates and periods are drawn at random.

Each second every worker reads a line `KEEP HOLD CHURN`, in objects of about 1 KiB: keep that many
more for ever, resize the working set to that many, and make that much garbage.
"""

import math
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
MIB = 1024
Shape = Callable[[int], float]


def none(_: int) -> float:
    return 0


def steady(amount: float) -> Shape:
    return lambda _: amount


def ramp(size: float, seconds: int) -> Shape:
    return lambda t: size * min(1, t / seconds)


def saturating(size: float, time_constant: int) -> Shape:
    return lambda t: size * (1 - math.exp(-t / time_constant))


def after(start: int, amount: float) -> Shape:
    return lambda t: amount * (t >= start)


def wave(size: float, period: int) -> Shape:
    return lambda t: size * (1 - math.cos(2 * math.pi * t / period)) / 2


def every(period: int, amount: float, lasting: int = 1) -> Shape:
    return lambda t: amount * (t % period >= period - lasting)


def at_random(mean_gap: int, mean_amount: float) -> Shape:
    return lambda _: random.uniform(0.2, 1.8) * mean_amount * (random.random() < 1 / mean_gap)


@dataclass
class Case:
    runtime: str
    story: str
    keep: Shape = none
    hold: Shape = steady(8 * MIB)
    churn: int = 200

    @property
    def name(self) -> str:
        return f"{'healthy' if self.keep is none else 'leak'}-{self.runtime}-{self.story}"


CASES = [
    Case("c", "warm-up", hold=ramp(60 * MIB, 200)),
    Case("c", "waves", hold=wave(40 * MIB, 420)),
    Case("c", "late-step", hold=after(930, 30 * MIB)),
    Case("c", "one-long-wave", hold=wave(50 * MIB, 1300)),
    Case("perl", "cache", hold=saturating(50 * MIB, 170)),
    Case("perl", "spikes", hold=at_random(90, 15 * MIB)),
    Case("tcl", "cache", hold=ramp(30 * MIB, 650)),
    Case("tcl", "waves", hold=wave(25 * MIB, 300)),
    Case("lua", "gc", hold=steady(20 * MIB), churn=400),
    Case("lua", "step", hold=after(500, 25 * MIB), churn=400),
    Case("node", "cache", hold=saturating(40 * MIB, 100), churn=600),
    Case("node", "waves", hold=wave(40 * MIB, 240), churn=600),
    Case("serial", "gc", hold=steady(20 * MIB), churn=1500),
    Case("parallel", "cache", hold=ramp(40 * MIB, 300), churn=1500),
    Case("shenandoah", "gc", hold=steady(20 * MIB), churn=1500),
    Case("ruby", "waves", hold=wave(30 * MIB, 360), churn=500),
    Case("c", "slow", keep=steady(6)),
    Case("c", "fast", keep=steady(300)),
    Case("c", "under-waves", keep=steady(50), hold=wave(20 * MIB, 200)),
    Case("c", "bursts", keep=at_random(60, 3 * MIB)),
    Case("perl", "steady", keep=steady(25)),
    Case("perl", "after-cache", keep=steady(20), hold=saturating(50 * MIB, 80)),
    Case("tcl", "stairs", keep=every(130, 5 * MIB)),
    Case("tcl", "late", keep=after(540, 70)),
    Case("lua", "gc", keep=steady(40), churn=600),
    Case("node", "steady", keep=steady(120), churn=600),
    Case("serial", "gc", keep=steady(90), churn=1500),
    Case("parallel", "gc", keep=steady(150), churn=1500),
    Case("ruby", "under-spikes", keep=steady(60), hold=every(100, 10 * MIB, 5), churn=500),
]


def draw_cases(runtimes: list[str]) -> list[Case]:
    """Each story three times. A leak keeps 16 to 256 KiB a second."""
    def size() -> float:
        return random.uniform(10, 60) * MIB

    def rate() -> float:
        return 2 ** random.uniform(4, 8)

    def stairs(period: int) -> Shape:
        return every(period, rate() * period)

    def bursts(gap: int) -> Shape:
        return at_random(gap, rate() * gap)

    seconds = random.randint
    cases = []
    for _ in range(3):
        stories = [
            ("gc", none, steady(size())),
            ("capped-cache", none, ramp(size(), seconds(100, 850))),
            ("cache", none, saturating(size(), seconds(40, 300))),
            ("waves", none, wave(size(), seconds(100, 700))),
            ("spikes", none, every(seconds(60, 200), size() / 2, seconds(2, 20))),
            ("step", none, after(seconds(200, 1100), size())),
            ("steady", steady(rate()), steady(size())),
            ("late", after(seconds(200, 600), rate()), steady(size())),
            ("stairs", stairs(seconds(30, 200)), steady(size())),
            ("bursts", bursts(seconds(15, 90)), steady(size())),
            ("after-cache", steady(rate()), saturating(size(), seconds(30, 120))),
            ("under-spikes", steady(rate()), every(seconds(60, 200), size() / 2, seconds(2, 20)))]
        for story, keep, hold in stories:
            cases.append(Case(random.choice(runtimes), f"{story}-{len(cases)}", keep, hold,
                              churn=random.randint(200, 1000)))
    return cases


def build_runtimes(scratch: str) -> dict[str, list[str]]:
    subprocess.run(["cc", "-O1", "-o", f"{scratch}/worker", HERE / "worker.c"], check=True)
    subprocess.run(["javac", "-d", scratch, HERE / "Worker.java"], check=True)

    def java(collector: str) -> list[str]:
        return ["java", f"-XX:+Use{collector}GC", "-Xms16m", "-Xmx512m", "-cp", scratch, "Worker"]

    return {
        "c": [f"{scratch}/worker"],
        "perl": ["perl", f"{HERE}/worker.pl"],
        "tcl": ["tclsh", f"{HERE}/worker.tcl"],
        "lua": ["lua5.4", f"{HERE}/worker.lua"],
        "node": ["node", f"{HERE}/worker.js"],
        "ruby": ["ruby", f"{HERE}/worker.rb"],
        "python": ["python3", f"{HERE}/worker.py"],
        "g1": java("G1"),
        "serial": java("Serial"),
        "parallel": java("Parallel"),
        "shenandoah": java("Shenandoah"),
    }


def memory_of(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in status)
    return sum(int(fields[name].split()[0]) * 1024 for name in ("RssAnon", "VmSwap"))


def record(directory: Path, seconds: int, drawn: bool) -> None:
    with ExitStack() as stack:
        runtimes = build_runtimes(stack.enter_context(tempfile.TemporaryDirectory()))
        cases = draw_cases(list(runtimes)) if drawn else CASES
        kept = {case.name: 0 for case in cases}
        running = []
        for case in cases:
            worker = subprocess.Popen(runtimes[case.runtime], stdin=subprocess.PIPE, bufsize=0)
            trace = stack.enter_context((directory / f"{case.name}.csv").open("w"))
            trace.write("seconds,bytes\n")
            running.append((case, stack.enter_context(worker), trace))
        start = time.monotonic()
        for second in range(seconds):
            for case, worker, trace in running:
                trace.write(f"{second},{memory_of(worker.pid)}\n")
                keep = int(case.keep(second))
                churn = int(case.churn * random.uniform(0.5, 1.5))
                kept[case.name] += keep
                assert worker.stdin
                worker.stdin.write(f"{keep} {int(case.hold(second))} {churn}\n".encode())
            time.sleep(max(0, start + second + 1 - time.monotonic()))
    rows = [f"{name},{total / seconds:.1f}\n" for name, total in sorted(kept.items())]
    (directory / "truth.csv").write_text("trace,mean_kib_per_second\n" + "".join(rows))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    random.seed(sys.argv[3] if len(sys.argv) > 3 else "1")
    record(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1200, len(sys.argv) > 3)
