"""`coppice import pm2`. beside_pm2.py compares it with pm2 itself."""

import json

import pytest

from harness import MIB, free_address, post, processes
from harness.handing_over import recycle_under_load
from harness.importing import imported, run_imported

SERVER = """
const [host, port] = process.env.ADDRESS.split(":");
require("http").createServer((_, reply) => reply.end(String(process.pid))).listen(port, host);
"""


def import_app(coppice, **app):
    app = {"name": "web", "script": "app.js", "cwd": str(coppice.folder), **app}
    return imported(coppice, "pm2", "ecosystem.json", json.dumps({"apps": [app]}),
                    **{"app.js": SERVER})


def process(coppice, number, **keys):
    """An item of `pm2 jlist`."""
    return {"pid": 100 + number, "name": "web", "pm2_env": {
        "name": "web", "pm_exec_path": f"{coppice.folder}/app.js", "pm_cwd": str(coppice.folder),
        "exec_interpreter": "node", "exec_mode": "cluster_mode", "instances": 8, "args": ["a b"],
        "max_memory_restart": 100 * MIB, "username": "nobody", "status": "online",
        "pm_out_log_path": f"/home/a/.pm2/logs/web-out-{number}.log", "watch": False,
        "NODE_APP_INSTANCE": number, "user": "a variable", "restart_time": 3,
        "env": {"A": 1, "user": "a variable", "web": "{}", "PM2_USAGE": "CLI", "SSH_TTY": "x"},
        **keys}}


def test_cluster_mode_shares_its_port_and_is_recycled_with_no_request_lost(coppice):
    address = free_address()
    import_app(coppice, instances=2, env={"ADDRESS": address})
    run_imported(coppice)
    pids = coppice.ready("web")
    assert [processes.environment(pid)["NODE_APP_INSTANCE"] for pid in pids] == ["0", "1"]
    assert {int(post(address)) for _ in range(60)} == set(pids)
    recycle_under_load(coppice, "web", address, times=1)


def test_an_app_that_needs_no_warning_gets_none(coppice):
    pools, warnings = import_app(
        coppice, args="--a='b c' 'd e' {slot}", interpreter_args=["--no-warnings"], watch=False,
        max_memory_restart="1G", kill_timeout=5e3, stop_exit_codes=[0, 3], port=81, user="nobody",
        log_file="all.log", env={"A": {"b": 1}})
    web = pools["web"]
    assert warnings == ""
    assert web["command"] == ["node", "--no-warnings", f"{coppice.folder}/app.js", "--a='b c'",
                              "d e", "{{slot}}"]
    assert web["env"] == {"A": '{"b":1}', "PORT": "81", "NODE_APP_INSTANCE": "{slot}"}
    assert (web["restart"], web["success_codes"], web["user"]) == ("on-failure", [0, 3], "nobody")
    assert (web["stop"]["timeout"], web["stop"]["scope"]) == (5, "tree")
    assert web["memory"]["recycle_at"] == 1024 * MIB and not web["recycle"]["handover"]
    assert web["log"]["file"] == f"{coppice.folder}/all.log"


@pytest.mark.parametrize("app, command", [
    ({"script": "npm run start", "args": "dropped"}, ["bash", "-c", "npm run start"]),
    ({"script": "sleep", "args": "5"}, ["/usr/bin/sleep", "5"]),
    ({"script": "/srv/job.sh"}, ["bash", "/srv/job.sh"]),
    ({"script": "/srv/job.js", "interpreter": "none", "node_args": "-x"}, ["/srv/job.js"])])
def test_the_command_is_the_one_that_pm2_runs(coppice, app, command):
    assert import_app(coppice, **app)[0]["web"]["command"] == command


def test_a_variable_that_counts_up_gives_a_pool_for_each_process(coppice):
    pools, _ = import_app(coppice, instances=2, increment_var="PORT", env={"PORT": 3000})
    assert {name: (each["env"]["PORT"], each["env"]["NODE_APP_INSTANCE"])
            for name, each in pools.items()} == {"web-0": ("3000", "0"), "web-1": ("3001", "1")}


@pytest.mark.parametrize("key, value", [
    ("wait_ready", True), ("shutdown_with_message", True), ("watch", ["src"]), ("time", True),
    ("cron_restart", "0 0 * * *"), ("restart_delay", 4000), ("instances", "max"), ("cwd", "."),
    ("env_production", {"A": 1}), ("error_file", "errors.log"), ("wacth", True),
    ("script", "missing.js"), ("max_memory_restart", "lots")])
def test_what_changes_its_meaning_gets_a_warning(coppice, key, value):
    _, warnings = import_app(coppice, **{key: value})
    assert f"ecosystem.json: web: {key.replace('error', 'out')}: " in warnings


def test_an_environment_is_chosen_by_name(coppice):
    import_app(coppice, env={"A": 1, "B": 1}, env_production={"B": 2})
    command = "import", "pm2", coppice.folder / "ecosystem.json", "--env"
    assert 'env.A = "1"\nenv.B = "2"\n' in coppice.cli(*command, "production").stdout
    assert "no app has env_prod" in coppice.cli(*command, "prod", expect=2).stderr


def test_the_list_of_processes_is_read_from_a_pipe(coppice):
    listed = [process(coppice, 0), process(coppice, 1),
              process(coppice, 2, name="off", status="stopped", exec_mode="fork_mode"),
              process(coppice, 3, name="pm2-logrotate", pmx_module=True)]
    done = coppice.cli("import", "pm2", "-", input="[PM2] A notice\n" + json.dumps(listed))
    coppice.policy.write_text(done.stdout)
    pools = coppice.json("check", coppice.policy)["pools"]
    assert sorted(pools) == ["off", "web"] and "pm2-logrotate is left out" in done.stderr
    web = pools["web"]
    assert (web["workers"], web["user"], web["recycle"]["handover"]) == (2, "nobody", True)
    assert web["env"] == {"A": "1", "user": "a variable", "NODE_APP_INSTANCE": "{slot}"}
    assert web["memory"]["recycle_at"] == 100 * MIB and not pools["off"]["autostart"]


def test_a_mark_windows_line_ends_and_comments_change_nothing(coppice):
    clean = '{\n"script": "/a.js",\n"cwd": "/"\n}\n'
    saved = "\ufeff// ours\r\n" + clean.replace("\n", "\r\n")
    assert imported(coppice, "pm2", "a.json", clean) == imported(coppice, "pm2", "a.json", saved)


@pytest.mark.parametrize("text, message", [
    ("module.exports = { apps: [] }", "node -p 'JSON.stringify("), ("apps:\n - script: a", "jlist"),
    ('{"script": "a",\n}', "line 2"), ("[PM2] Spawning\n[]", "it has no app"),
    ("[1]", "must be an object"),
    ('{"name": "a"}', "has no script"), ('{"script": "a", "instances": "two"}', "whole number"),
    ('{"script": "a", "env": "x"}', "must be an object"), ("[" * 9000 + "]" * 9000, "nests")],
    ids=lambda value: value[:20])
def test_what_cannot_be_read_is_refused_with_the_cause(coppice, text, message):
    done = coppice.cli("import", "pm2", coppice.put("ecosystem.config.js", text), expect=2)
    assert message in done.stderr and done.stdout == ""
