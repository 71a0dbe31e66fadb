"""The daemon dies, and its keeper starts another that carries on."""

import contextlib
import os
import re
import resource
import signal
import socket
import subprocess
import time

import pytest

from harness import (COPPICE, MIB, PATIENCE, Load, free_address, pool, post, processes, stays,
                     until, worker)
from harness.counting import miscounted
from harness.load import REQUEST, endpoint


@contextlib.contextmanager
def no_daemon(coppice):
    """The daemon is dead throughout the block, and its keeper has yet to notice."""
    daemon = coppice.supervisor()["pid"]
    coppice.keeper.send_signal(signal.SIGSTOP)
    until(lambda: processes.stat(coppice.keeper.pid)[0] == "T")
    coppice.daemon_kills += 1
    processes.kill(daemon)
    yield
    coppice.keeper.send_signal(signal.SIGCONT)
    coppice.answers()


def test_the_same_workers_serve_and_log_throughout(coppice):
    address = free_address()
    coppice.run(web=pool("thread [ count 1000000 40 0.005 ] ready serve", workers=2,
                         listen=[address], log={"file": "web.log"}))
    pids = coppice.ready("web")
    with Load(address) as load:
        with no_daemon(coppice):
            assert int(post(address)) in pids
        coppice.kill_daemon()
    assert load.failures == [] and coppice.ready("web") == pids
    assert coppice.supervisor()["daemon_restarts"] == 2
    assert len(coppice.events("start")) == 2 and coppice.events("exit") == []
    coppice.stop()
    assert miscounted(coppice.read("web.log")) == []


def test_stdout_loses_at_most_what_was_queued_and_repeats_nothing(coppice):
    lines, width, queued = 40_000, 100, 256 << 10
    coppice.write(web=pool(f"ready count {lines} {width} 0"))
    coppice.start(stdout=subprocess.PIPE)
    with coppice.keeper.stdout as pipe:
        text = pipe.read(lines * width // 4)
        coppice.kill_daemon()
        while b" end " not in text[-100:]:
            text += pipe.read1()
    numbers = [int(found) for found in re.findall(rb"web:0 \| \d+ (\d+) \.+\n", text)]
    assert numbers == sorted(set(numbers)) and numbers[-1] == lines
    assert (lines - len(numbers)) * width <= queued


def test_connections_wait_while_there_is_neither_a_daemon_nor_a_worker(coppice):
    address = free_address()
    coppice.run(web=pool("ready serve", listen=[address]))
    [pid] = coppice.ready("web")
    with no_daemon(coppice):
        processes.kill(pid)
        control = coppice.connect()
        client = socket.create_connection(endpoint(address)[1], PATIENCE)
        client.sendall(REQUEST)
    with control, client:
        assert client.recv(1000).endswith(b"%d" % coppice.ready("web", without=[pid])[0])
        print('{"command": "status"}', file=control, flush=True)
        assert control.readline().startswith('{"ok":true')


def test_an_exit_with_no_daemon_keeps_its_status_and_its_last_words(coppice):
    keys = {"restart": "on-failure", "log": {"file": "{pool}.log"}}
    coppice.run(done=pool("ready await go put last exit 0", **keys),
                failed=pool("ready take fail exit 7", **keys))
    pids = coppice.ready("done") + coppice.ready("failed")
    with no_daemon(coppice):
        coppice.touch("go")
        coppice.touch("fail")
        until(lambda: not any(map(processes.alive, pids)))
    assert [coppice.event("exit", pid=pid)["exit_code"] for pid in pids] == [0, 7]
    coppice.reaches("done", "exited")
    coppice.ready("failed", without=pids)
    assert coppice.lines("done.log") == ["last"]


def test_a_signal_or_a_ready_message_sent_meanwhile_is_heard(coppice):
    coppice.run(told=pool("await go ready append sent x"),
                printed=pool("await go say up append sent x", start={"ready": {"log": "up"}}))
    pids = [coppice.event("start", pool=name)["pid"] for name in ("told", "printed")]
    with no_daemon(coppice):
        coppice.touch("go")
        coppice.lines("sent", 2)
    assert coppice.ready("told") + coppice.ready("printed") == pids
    daemon = coppice.supervisor()["pid"]
    os.kill(daemon, signal.SIGSTOP)
    coppice.keeper.terminate()
    processes.kill(daemon)
    assert coppice.exit_status() == 0


def test_a_hup_is_not_lost_with_the_daemon(coppice):
    coppice.run(web=pool())
    for turn in range(12):
        daemon = coppice.supervisor()["pid"]
        coppice.write(web=pool(memory={"recycle_at": f"{100 + turn}M"}))
        coppice.keeper.send_signal(signal.SIGHUP)
        time.sleep(turn / 4000)
        coppice.daemon_kills += 1
        processes.kill(daemon)
        until(lambda: coppice.pool("web")["limits"]["recycle_at"] == (100 + turn) * MIB)


def test_a_job_that_is_starting_runs_exactly_once(coppice):
    jobs = 40
    coppice.write(job=pool("append runs {slot} exit 0", workers=jobs, restart="never"))
    coppice.launch()
    runs = 0
    while runs < jobs:
        # As soon as a job has run, which may be before the daemon has heard that it started.
        deadline = time.monotonic() + 1
        while coppice.read("runs").count("\n") == runs and time.monotonic() < deadline:
            time.sleep(0.0002)
        runs = coppice.read("runs").count("\n")
        for pid in processes.children(coppice.keeper.pid):
            if processes.status(pid).get("Threads", "1") != "1":  # which only the daemon has
                coppice.daemon_kills += 1
                processes.kill(pid)
    coppice.answers()
    until(lambda: len(coppice.workers("job", "exited")) == jobs)
    assert sorted(map(int, coppice.lines("runs"))) == list(range(jobs))


def test_holds_stops_and_sizes_carry_on(coppice):
    coppice.run(held=pool("ready take grow allocate 40M",
                          memory={"max": "20M", "recycle_at": "off", "on_oom": "hold"}),
                stopped=pool(), scaled=pool())
    coppice.touch("grow")
    reason = coppice.reaches("held", "held")["reason"]
    coppice.cli("stop", "stopped")
    coppice.cli("scale", "scaled", 2)
    pids = coppice.ready("scaled")

    coppice.kill_daemon()
    stays(lambda: coppice.pids("held") + coppice.pids("stopped") == [], 0.3)
    assert coppice.workers("held", "held")[0]["reason"] == reason
    assert coppice.pool("held")["ooms"] == 1 and coppice.ready("scaled") == pids
    coppice.cli("start", "held")


def test_back_off_carries_on(coppice):
    coppice.run(web=pool("stamp starts exit 1 ready"))
    coppice.event("backoff", delay_seconds=0.8)
    coppice.kill_daemon()
    coppice.event("backoff", delay_seconds=1.6)
    assert [each["delay_seconds"] for each in coppice.events("backoff")][:5] \
        == [0.1, 0.2, 0.4, 0.8, 1.6]
    starts = list(map(float, coppice.lines("starts", 5)))
    assert starts[4] - starts[3] >= 0.8


def test_a_recycle_carries_on_from_each_of_its_steps(coppice):
    coppice.touch("start")
    coppice.run(web=pool("on-stop [ append told $$ await leave ] take start ready serve",
                         listen=[free_address()]))
    [old] = coppice.ready("web")
    coppice.ask("recycle", "web", wait=False)
    new = coppice.event("start", nth=2)["pid"]

    coppice.kill_daemon()
    assert coppice.pids("web") == [old, new] and coppice.read("told") == ""
    coppice.touch("start")
    assert coppice.lines("told") == [str(old)]
    coppice.kill_daemon()
    assert coppice.reaches("web", "draining")["pid"] == old
    coppice.touch("leave")
    assert coppice.ready("web") == [new] and coppice.pool("web")["recycles"] == 1


def test_a_stop_timeout_runs_on(coppice):
    coppice.run(web=pool("ignore-term ready", stop={"timeout": "1s"}))
    [pid] = coppice.ready("web")
    coppice.ask("stop", "web", wait=False)
    # Were each daemon to start the timeout afresh, it would never run out.
    until(lambda: coppice.kill_daemon() or not processes.alive(pid))


def test_a_roll_carries_on_and_a_stopped_roll_stays_stopped(coppice):
    keys = {"workers": 2, "listen": [free_address()]}
    coppice.run(web=pool("ready serve", **keys))
    old = coppice.ready("web")
    coppice.write(web=pool("await go ready serve", **keys))
    coppice.ask("reload", wait=False)
    coppice.kill_daemon()
    coppice.touch("go")
    new = coppice.ready("web", without=old)

    coppice.write(web=pool("exit 1 ready", **keys))
    coppice.cli("reload", expect=1)
    coppice.kill_daemon()
    processes.kill(new[0])
    assert "go" in processes.command(coppice.ready("web", without=new[:1])[0])


def test_a_shutdown_carries_on(coppice):
    coppice.run(web=pool("on-stop [ await leave ] ready"))
    coppice.ready("web")
    coppice.keeper.terminate()
    coppice.reaches("web", "draining")
    coppice.kill_daemon()
    coppice.touch("leave")
    assert coppice.exit_status() == 0


def test_leak_history_carries_on(coppice):
    coppice.run(web=pool("ready leak 2M 200M",
                         leak={"action": "warn", "warmup": "0s", "window": "3s"}))
    coppice.event("leak")

    def points():
        return coppice.ask("history", "web")["workers"][0]["points"]

    before = points()
    coppice.kill_daemon()
    assert points()[0][1] == before[0][1] and len(points()) >= len(before) - 2
    assert until(lambda: coppice.workers("web")[0]["growth_bytes_per_second"]) > MIB


def test_it_resumes_with_the_last_policy_applied_whatever_the_files_say(coppice):
    (coppice.folder / "env").write_bytes(b"MODE=applied\n")
    coppice.run(web=pool())
    coppice.write(web=pool(env_file="env", workers=2))
    coppice.cli("reload")
    pids = coppice.ready("web")
    coppice.policy.write_text("[pool.web\n")
    (coppice.folder / "env").unlink()

    coppice.kill_daemon()
    assert coppice.ready("web") == pids
    processes.kill(pids[0])
    assert processes.environment(coppice.ready("web", without=pids[:1])[0])["MODE"] == "applied"
    coppice.cli("reload", expect=2)


@pytest.mark.contract
def test_a_masters_forks_keep_their_slots_and_are_still_judged(coppice):
    coppice.run(app=pool("master 2 [ take grow allocate 30M ]", profile="generic",
                         memory={"recycle_at": "20M"}))
    until(lambda: coppice.pool("app")["ready"] == 2)
    master, forks = coppice.pool("app")["master_pid"], coppice.ready("app")
    coppice.kill_daemon()
    assert (coppice.pool("app")["master_pid"], coppice.ready("app")) == (master, forks)

    with no_daemon(coppice):
        processes.kill(forks[0])
    until(lambda: set(coppice.pids("app")) == set(processes.children(master)) - {forks[0]}
          and coppice.pool("app")["ready"] == 2)
    coppice.touch("grow")
    coppice.ready("app", without=[coppice.event("recycle", reason="memory")["pid"]])
    assert coppice.pool("app")["master_pid"] == master


def test_daemons_that_die_leave_no_descriptors_behind(coppice):
    coppice.settings["metrics"] = free_address()
    coppice.run(web=pool("ready serve", listen=[free_address()], log={"file": "web.log"},
                         memory={"max": "100M"}))
    coppice.ready("web")
    most = len(os.listdir(f"/proc/{coppice.keeper.pid}/fd")) + 3
    for _ in range(10):
        coppice.kill_daemon()
    until(lambda: len(os.listdir(f"/proc/{coppice.keeper.pid}/fd")) <= most)


def test_a_daemon_that_keeps_crashing_leaves_the_workers_to_the_next_supervisor(coppice):
    coppice.run(web=pool())
    pids = coppice.ready("web")
    with contextlib.suppress(OSError):
        while True:
            daemon = coppice.supervisor()["pid"]
            resource.prlimit(daemon, resource.RLIMIT_CORE, (0, 0))
            os.kill(daemon, signal.SIGILL)
            until(lambda: not processes.alive(daemon))
    assert coppice.exit_status() == 1 and "keeps crashing" in coppice.read("stderr")
    coppice.start()
    assert coppice.ready("web") == pids


@pytest.mark.root
def test_as_pid_1_the_namespace_survives(coppice):
    address = free_address()
    coppice.launcher = ["unshare", "--pid", "--fork", "--mount-proc"]
    coppice.run(web=pool("ready serve", workers=2, listen=[address]))
    pids = coppice.ready("web")
    [keeper] = processes.children(coppice.keeper.pid)
    inside = coppice.supervisor()
    assert inside["keeper_pid"] == 1
    [daemon] = [pid for pid in processes.children(keeper)
                if processes.status(pid)["NSpid"].split()[-1] == str(inside["pid"])]
    with Load(address) as load:
        processes.kill(daemon)
        coppice.answers(not_from=inside["pid"])
    assert load.failures == [] and coppice.ready("web") == pids
    os.kill(keeper, signal.SIGTERM)
    assert coppice.exit_status() == 0


def test_under_wrap_the_command_keeps_its_streams_signals_and_exit_status(coppice):
    command = worker("stop-on 10 on-stop [ say bye exit 7 ] say hello")
    coppice.keeper = coppice.spawn(
        [COPPICE, "wrap", "--socket", coppice.socket, "--recycle-at", "100M", "--", *command])
    coppice.answers()
    pids = coppice.ready("main")
    coppice.kill_daemon()
    assert coppice.ready("main") == pids
    coppice.keeper.send_signal(signal.SIGUSR1)
    assert coppice.exit_status() == 7 and coppice.read("stdout") == "hello\nbye\n"
