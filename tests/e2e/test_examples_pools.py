"""The examples of pools, each run as its README says."""

import re
import shutil
import subprocess
import sys

from harness import COPPICE, MIB, PATIENCE, SOURCE, until


def install(coppice, example):
    shutil.copytree(SOURCE / "examples" / example, coppice.folder, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("state", "control.sock"))
    coppice.folder.chmod(0o755)
    coppice.policy.chmod(0o644)


def test_slow_start(coppice):
    install(coppice, "slow-start")
    coppice.policy.write_text(coppice.policy.read_text().replace('"10s"', '"3s"'))
    coppice.environment["LOAD_SECONDS"] = "3.5"
    coppice.start()
    until(lambda: re.search(r"starting .*\s+loading table \d+ of 60",
                            coppice.cli("status", expect=None).stdout))
    coppice.cli("wait")
    [row] = coppice.workers("proxy")
    assert row["status_text"] == "serving" and row["start_seconds"] > 3.5


def test_slow_pool(coppice):
    install(coppice, "slow-pool")
    coppice.environment["LOAD_SECONDS"] = "0.3"
    coppice.start()
    coppice.cli("wait")
    assert coppice.pool("shards")["ready"] == 32
    starting = [0]
    for event in coppice.events():
        starting.append(starting[-1] + {"start": 1, "ready": -1}.get(event["event"], 0))
    assert 1 < max(starting) <= 8


def test_held_job(coppice):
    install(coppice, "held-job")
    coppice.start()
    coppice.reaches("report", "held")
    assert coppice.event("oom")["limit_bytes"] == 64 * MIB

    coppice.policy.write_text(coppice.policy.read_text().replace('"64M"', '"160M"'))
    coppice.cli("reload")
    assert "memory.max of 64 MiB" in coppice.cli("status", expect=3).stdout
    coppice.cli("start", "report")
    coppice.reaches("report", "exited")
    assert coppice.events("exit")[-1]["exit_code"] == 0
    until(lambda: "report done" in coppice.read("stdout"))


def test_demo(coppice):
    argv = [sys.executable, SOURCE / "examples/demo/demo.py", COPPICE, "--seconds", 3]
    demo = coppice.spawn(argv, stdout=subprocess.PIPE, text=True)
    output, _ = demo.communicate(timeout=2 * PATIENCE)
    assert demo.returncode == 0
    assert re.fullmatch(r"\d+ recycles, [1-9]\d* requests, 0 failed", output.splitlines()[-1])
