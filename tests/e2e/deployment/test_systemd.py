"""The .deb, its unit and the drop-ins, under real systemd. The guest's writes vanish with it."""

import contextlib
import json
import os
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import (COPPICE, MIB, TIMEOUT, SOURCE, Load, free_address, output_of, pool, post,
                     processes, until, worker)
from harness.cgroups import folder_of
from harness.control import Control
from harness.policy import toml_table
from harness.real_masters import Site

pytestmark = pytest.mark.systemd

POLICY = Path("/etc/coppice/coppice.toml")
FRAGMENT = Path("/etc/coppice/conf.d/web.toml")
UNITS = Path("/etc/systemd/system")
WEB, NGINX = free_address(), free_address()
ACTIVATED = 9080
SERVER = pool("ready serve", workers=2, listen=[WEB], user="nobody", memory={"max": "64M"})


def show(unit, name):
    return output_of("systemctl", "show", "--value", "-p", name, unit).strip()


def journal(unit):
    return output_of("journalctl", "-o", "json", "-u", unit)


def dpkg(*arguments):
    """Runs dpkg on an empty database, since reading the host's takes minutes in the guest."""
    os.makedirs("/run/dpkg", exist_ok=True)
    return output_of("dpkg", "--admindir=/run/dpkg", "--force-depends", *arguments)


def install():
    return dpkg("--install", *SOURCE.glob("build/dist/coppice_*.deb"))


def control(name):
    return Control(f"/run/coppice/{name}.sock", os.environ)


def apply(expect=0, **pools):
    FRAGMENT.write_text("".join(toml_table(f"pool.{name}", keys) for name, keys in pools.items()))
    output_of("systemctl", "reload", "coppice", expect=expect)


@pytest.fixture(scope="session")
def host_files():
    """What the tests need and never change."""
    Path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)  # it may forbid starting services
    # Everything is put in place first, since each daemon-reload takes seconds in the guest.
    for name in "nginx.service.d", "php8.2-fpm.service.d":
        shutil.copytree(SOURCE / "etc/systemd" / name, UNITS / name)
    # By default a unit waits for basic.target, which the guest never starts.
    (UNITS / "service.d").mkdir()
    (UNITS / "service.d/early.conf").write_text("[Unit]\nDefaultDependencies=no\n")
    (UNITS / "coppice.socket").write_text(
        f"[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream={ACTIVATED}\n")
    Path("/etc/nginx/nginx.conf").write_text(f"""user www-data; worker_processes 2;
        pid /run/nginx.pid; events {{ }}
        http {{ server {{ listen {NGINX}; location / {{ return 200 $pid; }} }} }}""")


@pytest.fixture(autouse=True)
def reset_afterwards(host_files):
    """Stops every unit that a test may have started, and restores the packaged policy."""
    yield
    # A pattern, unlike a name, may match nothing.
    output_of("systemctl", "stop", "coppice.*", "nginx.*", "php*-fpm.*", "user@*", "wrapped-*",
              "watched-*")
    output_of("systemctl", "reset-failed")
    FRAGMENT.unlink(missing_ok=True)
    if POLICY.exists():
        shutil.copy(SOURCE / "etc/coppice.toml", POLICY)


@pytest.fixture
def package():
    """The package is installed, and its unit is stopped."""
    if not POLICY.exists():
        install()
        output_of("systemctl", "stop", "coppice")


@pytest.fixture
def service(package):
    """The packaged unit, newly started with one pool."""
    FRAGMENT.write_text(toml_table("pool.web", SERVER))
    output_of("systemctl", "start", "coppice")
    control("control").ready("web")
    return control("control")


def test_installing_starts_and_enables_the_unit():
    dpkg("--purge", "coppice")
    install()
    assert show("coppice", "ActiveState") == "active"
    assert show("coppice", "UnitFileState") == "enabled"
    supervisor = control("control").supervisor()
    assert (supervisor["cgroups"], supervisor["notes"]) == ("v2", [])


def test_a_leaking_worker_is_recycled_under_load(service):
    address = free_address()
    leaking = pool("ready thread [ leak 8M 24M ] serve", listen=[address], user="nobody",
                   memory={"recycle_at": "16M", "max": "64M"})
    apply(web=SERVER, leaking=leaking)
    service.reaches("leaking", "ready")
    with Load(address, clients=1) as load:
        until(lambda: service.pool("leaking")["recycles"] >= 2)
    assert load.failures == []
    apply(web=SERVER)

    pid = service.pids("web")[0]
    assert "/coppice.service/" in str(folder_of(pid))
    assert int((folder_of(pid) / "memory.max").read_text()) == 64 * MIB
    assert int(processes.read(pid, "oom_score_adj")) >= 0


def test_a_bad_reload_fails_and_the_journal_has_priorities(service):
    pids = service.pids("web")
    apply(web={**SERVER, "wokers": 3}, expect=1)
    assert service.pids("web") == pids

    def priority_of(start):
        entries = map(json.loads, journal("coppice").splitlines())
        return {each["PRIORITY"] for each in entries if each["MESSAGE"].startswith(start)}

    until(lambda: priority_of(str(FRAGMENT)) == {"3", "4"})  # from the client, and the daemon
    assert until(lambda: priority_of("the reload is refused")) == {"4"}
    assert priority_of("web:0 is ready") == {"6"}


def test_the_workers_outlive_the_daemon(service):
    pids, main = service.pids("web"), show("coppice", "MainPID")
    daemon = service.supervisor()["pid"]
    processes.kill(daemon)
    assert service.supervisor()["pid"] != daemon
    assert (service.ready("web"), show("coppice", "MainPID")) == (pids, main)
    assert show("coppice", "WatchdogTimestampMonotonic") != "0"


def test_the_unit_starts_afresh_if_the_keeper_is_killed(service):
    pids = service.pids("web")
    os.kill(int(show("coppice", "MainPID")), signal.SIGKILL)
    until(lambda: not any(map(processes.alive, pids)))

    def back():
        with contextlib.suppress(OSError):
            return service.supervisor()

    assert until(back)["cgroups"] == "v2"
    fresh = service.ready("web")
    assert int(post(WEB)) in fresh
    assert show("coppice", "NRestarts") == "1"


def test_an_activated_socket_starts_the_unit_and_reaches_its_pool(service):
    pids = service.pids("web")
    output_of("systemctl", "stop", "coppice")
    assert show("coppice", "Result") == "success" and not any(map(processes.alive, pids))
    assert not Path("/sys/fs/cgroup/system.slice/coppice.service").exists()
    FRAGMENT.write_text(toml_table("pool.web", {**SERVER, "listen": [WEB, f":{ACTIVATED}"]}))
    output_of("systemctl", "start", "coppice.socket")
    assert int(post(f"127.0.0.1:{ACTIVATED}")) in service.pids("web")


def survives_recycle_and_reload(unit, wrap, request):
    """`request` returns the pid of the worker that answers."""
    output_of("systemctl", "start", unit)
    first = int(request())  # at once, since the unit was not started until it was ready
    until(lambda: first in wrap.pids("main"))
    assert wrap.supervisor()["cgroups"] == "v2"
    master, pids = wrap.pool("main")["master_pid"], wrap.ready("main")
    wrap.ask("recycle", "main:0")
    recycled = wrap.ready("main", without=pids[:1])
    assert recycled[1:] == pids[1:]
    output_of("systemctl", "reload", unit)
    reloaded = wrap.ready("main", without=recycled)
    assert int(request()) in reloaded and wrap.pool("main")["master_pid"] == master


def test_debians_nginx_unit_with_the_drop_in(package):
    survives_recycle_and_reload("nginx", control("nginx"), lambda: post(NGINX))


def fastcgi(script):
    """Starts a request, and returns a function that waits for its body."""
    def record(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    fields = b"".join(bytes([len(name), len(value)]) + name + value for name, value in
                      [(b"REQUEST_METHOD", b"GET"), (b"SCRIPT_FILENAME", script.encode())])
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    connection.connect("/run/php/php8.2-fpm.sock")
    connection.sendall(record(1, b"\0\1" + bytes(6)) + record(4, fields) + record(4) + record(5))

    def body():
        with connection, connection.makefile("rb") as reply:
            length, = struct.unpack(">4xH2x", reply.read(8))
            return reply.read(length).partition(b"\r\n\r\n")[2].decode()

    return body


def test_debians_php_fpm_unit_with_the_drop_in(package):
    Path("/run/php").mkdir(exist_ok=True)
    Path("/etc/php/8.2/fpm/pool.d/zz.conf").write_text("[global]\nprocess_control_timeout = 60s\n")
    Path("/run/pid.php").write_text("<?php echo getmypid();")
    Path("/run/slow.php").write_text("""<?php touch("/tmp/php-began");
        while (!file_exists("/tmp/php-go")) usleep(50000); echo "done";""")
    wrap = control("php-fpm")
    survives_recycle_and_reload("php8.2-fpm", wrap, lambda: fastcgi("/run/pid.php")())

    slow = fastcgi("/run/slow.php")
    until(Path("/tmp/php-began").exists)
    output_of("systemctl", "stop", "--no-block", "php8.2-fpm")
    wrap.event("shutdown")
    Path("/tmp/php-go").touch()
    assert slow() == "done"
    until(lambda: show("php8.2-fpm", "ActiveState") == "inactive")
    assert show("php8.2-fpm", "Result") == "success"


@pytest.mark.parametrize("uid", [0, 65534])
def test_from_a_login_shell_it_asks_for_a_scope_of_its_own(package, uid):
    if uid:
        output_of("systemctl", "start", f"user@{uid}")
    limit = 'cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup) && pwd && cat memory.max'
    # As logind makes one: a scope that is root's, and shared with the shell.
    folder, maximum = output_of(
        "systemd-run", "--quiet", "--scope", f"--slice=user-{uid}.slice",
        f"--setenv=XDG_RUNTIME_DIR=/run/user/{uid}", *worker(f"become {uid} {uid} exec"),
        "sh", "-c", 'cd /; coppice --memory-max 64M -- sh -c "$0" 2>&1; exit', limit).splitlines()
    scope = Path(folder[:folder.index(".scope")] + ".scope")
    assert scope.name.startswith("coppice-") and f"/user-{uid}.slice/" in folder
    assert int(maximum) == 64 * MIB
    until(lambda: not scope.exists())


def start_wrapped(name, *properties, flags=()):
    """A transient unit that wraps sleep, and notes its other commands in /run/NAME.log."""
    Path(f"/run/{name}.log").write_text("")
    notes = [f"Exec{each}=sh -c 'echo {each} >>/run/{name}.log'" for each in ("Reload", "Stop")]
    ending = f"ExecStopPost=sh -c 'printenv SERVICE_RESULT EXIT_STATUS >>/run/{name}.log'"
    output_of("systemd-run", "--unit", name, "--service-type=notify",
              *(f"--property={each}" for each in [*notes, ending, *properties]),
              COPPICE, "wrap", "--socket", f"/run/coppice/{name}.sock", "--memory-max", "64M",
              "--set", "start.ready=100ms", *flags, "--", "sleep", "600")
    return control(name)


@pytest.mark.parametrize("delegate, mode", [("no", "none"), ("yes", "v2")])
def test_a_wrapped_unit_reloads_and_stops_as_it_would_without_us(delegate, mode):
    name = f"wrapped-{delegate}"
    wrap = start_wrapped(name, f"Delegate={delegate}")
    assert wrap.supervisor()["cgroups"] == mode
    assert ("has not delegated" in wrap.notes("main")) == (mode == "none")
    assert bool(list(Path(f"/sys/fs/cgroup/system.slice/{name}.service").glob("coppice-*"))) \
        == (mode == "v2")
    assert int(processes.status(wrap.pids("main")[0])["SigIgn"], 16) == 1 << signal.SIGPIPE - 1
    output_of("systemctl", "reload", name)
    output_of("systemctl", "stop", name)
    assert Path(f"/run/{name}.log").read_text().split() == ["Reload", "Stop", "success", "TERM"]


def test_required_cgroups_are_taken_from_any_unit_with_a_warning():
    wrap = start_wrapped("wrapped-required", flags=["--cgroups", "required"])
    assert wrap.supervisor()["cgroups"] == "v2"
    assert "ExecStop= will fail" in wrap.notes("main")


@pytest.mark.parametrize("delegate, mode", [("no", "none"), ("yes", "v2")])
def test_a_systemd_that_does_not_mark_its_cgroups_is_asked(delegate, mode):
    unmark = """import os, sys
folder = "/sys/fs/cgroup" + open("/proc/self/cgroup").read().strip()[3:]
for name in os.listxattr(folder): os.removexattr(folder, name)
os.execv(sys.argv[1], sys.argv[1:])"""
    said = output_of("systemd-run", "--quiet", "--pipe", f"--property=Delegate={delegate}",
                     "--property=SuccessExitStatus=1",
                     "/usr/bin/python3", "-ISc", unmark, COPPICE, "doctor", "--json")
    assert json.loads(said)["cgroups"] == mode
    assert ("has not delegated" in said) == (mode == "none")


def test_upgrading_the_package_keeps_the_workers_and_the_policy(service):
    output_of("systemctl", "start", "nginx")
    POLICY.write_text("# edited\n")
    wraps = {"web": service, "main": control("nginx")}
    before = {name: each.ready(name) for name, each in wraps.items()}
    old = os.stat("/usr/bin/coppice").st_ino
    with Load(WEB, clients=1) as load:
        assert install().count("has taken over") == 2
    assert load.failures == [] and POLICY.read_text() == "# edited\n"
    for name, each in wraps.items():
        assert each.ready(name) == before[name]
        daemon = each.supervisor()["pid"]
        for pid in daemon, processes.parent(daemon):
            assert os.stat(f"/proc/{pid}/exe").st_ino == os.stat("/usr/bin/coppice").st_ino != old
    output_of("systemctl", "stop", "nginx")
    assert show("nginx", "Result") == "success"


def test_purging_the_package_stops_the_workers_and_removes_the_state(service):
    pids = service.pids("web")
    said = dpkg("--purge", "coppice")
    assert all(f"{name}.service.d/coppice.conf" in said for name in ("nginx", "php8.2-fpm"))
    assert not any(map(processes.alive, pids))
    left = [POLICY, "/var/lib/coppice", UNITS / "multi-user.target.wants/coppice.service"]
    assert not any(map(os.path.lexists, left))


def test_a_unit_that_is_already_running_is_helped_under_load(coppice):
    site = Site(coppice, "gunicorn")
    output_of("systemd-run", "--unit=watched-app", "--property=MemoryMax=300M",
              f"--working-directory={coppice.folder}", *site.keys["command"], "--threads=2",
              "--timeout=90")
    coppice.run(app={"attach": {"unit": "watched-app"}, "profile": "gunicorn",
                     "memory": {"recycle_at": "64M"},
                     "recycle": {"command": ["systemctl", "restart", "watched-app"]}})
    victim, *_ = site.three_workers()
    with Load(site.address, clients=3, kept=3) as load:
        site.sign(f"leak-{victim}").touch()
        old = site.three_workers(without=[victim])
    assert load.failures == [] and show("watched-app", "NRestarts") == "0"
    assert coppice.pool("app")["limits"]["pool_max"] == 300 * MIB

    coppice.cli("recycle", "app:master")
    pids = site.three_workers(without=old)
    assert coppice.pool("app")["master_pid"] == int(show("watched-app", "MainPID"))
    coppice.stop()
    assert all(folder_of(pid).name == "watched-app.service" for pid in pids)
