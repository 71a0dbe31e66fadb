"""`./dev pm2`: the importer against pm2's own schema, and against what a running pm2 starts."""

import json
import os

import pytest

from harness import BUILD, output_of, until
from harness.importing import imported, run_imported

PM2 = BUILD / "bench/pm2/node_modules/pm2"
SCHEMA = json.loads((PM2 / "lib/API/schema.json").read_text())

# These change only pm2 itself, or another setting that gets a warning.
OF_NO_EFFECT = set("""name_prefix namespace disable_source_map_support merge_logs vizion watch_delay
    ignore_watch watch_options execute_command force append_env_to_name disable_trace pmx automation
    username windowsHide kill_retry_time write""".split())
SAMPLES = {"string": "3", "number": 3, "array": ["3"], "object": {"A": "3"}}

# Each writes what it was given, and the signal that stops it.
PROGRAMS = {"app.js": """
const note = (kind, what) => require("fs").writeFileSync(
  `${process.env.T_OUT}/${process.env.T_NAME}.${process.env.NODE_APP_INSTANCE}.${kind}`,
  JSON.stringify(what));
const env = Object.entries(process.env).filter(([name]) => /^T_|^PORT$/.test(name)).sort();
for (const name of ["SIGINT", "SIGTERM"])
  process.on(name, () => { note("end", name); process.exit() });
require("net").createServer().listen(process.env.LISTEN || 0, "127.0.0.1", () =>
  note("start", [process.argv.slice(2), process.execArgv, process.cwd(), process.getuid(), env]));
""", "job.py": """
import os, sys, time
with open(os.environ["T_OUT"] + "/job.0.start", "w") as out:
    print([sys.argv, os.getcwd(), os.environ.get("PYTHONUNBUFFERED")], file=out)
time.sleep(100)
"""}
APPS = [{"name": "fork", "script": "app.js", "args": "a 'b c' --d=\"e f\" \"\" {slot}", "port": 81,
         "node_args": "--no-warnings", "env": {"T_OBJECT": {"a": [1]}, "T_FLAG": True}},
        {"name": "cluster", "script": "app.js", "instances": 2, "env": {"LISTEN": 27411}},
        {"name": "counted", "script": "app.js", "instances": 2, "exec_mode": "fork",
         "increment_var": "T_PORT", "env": {"T_PORT": 3000}},
        {"name": "line", "script": "node app.js 'x y'"},
        {"name": "job", "script": "job.py", "args": ["--one", "two words"]}]


@pytest.mark.parametrize("key", sorted(SCHEMA.keys() - {"script", r"^env_\S*$"}))
def test_each_setting_and_alias_changes_the_policy_or_gets_a_warning(coppice, key):
    def translation(**app):
        return imported(coppice, "pm2", "e.json", json.dumps({"script": "/a.js", **app}))

    kinds, aliases = SCHEMA[key]["type"], SCHEMA[key].get("alias", [])
    kind = kinds if isinstance(kinds, str) else kinds[0]
    value = SAMPLES.get(kind, not SCHEMA[key].get("default") or key == "source_map_support")
    value = {"exec_mode": "cluster", "log_file": "3", "max_memory_restart": "3G"}.get(key, value)
    assert (translation(**{key: value}) == translation()) == (key in OF_NO_EFFECT)
    for alias in [aliases] if isinstance(aliases, str) else aliases:
        assert translation(**{alias: value}) == translation(**{key: value})


@pytest.mark.parametrize("source", ["ecosystem", "jlist", "dump"])
def test_the_apps_start_and_stop_as_under_pm2(coppice, source):
    def pm2(*arguments):
        return output_of("node", PM2 / "bin/pm2", *arguments, env=coppice.environment,
                         cwd=coppice.folder)

    def take_notes(stop):
        until(lambda: len(os.listdir(out)) == 7)
        stop()
        return {path.name: (path.read_text(), path.unlink())[0] for path in list(out.iterdir())}

    out = coppice.folder / "out"
    out.mkdir()
    for name, text in PROGRAMS.items():
        coppice.put(name, text)
    text = json.dumps({"apps": [
        {**app, "env": {"T_OUT": str(out), "T_NAME": app["name"], **app.get("env", {})}}
        for app in APPS]})
    try:
        pm2("start", coppice.put("ecosystem.json", text))
        pm2("save")
        text = {"ecosystem": text, "jlist": pm2("jlist"), "dump": coppice.read(".pm2/dump.pm2")}
        theirs = take_notes(lambda: pm2("delete", "all"))
    finally:
        pm2("kill")
    imported(coppice, "pm2", "apps.json", text[source])
    run_imported(coppice)
    assert take_notes(coppice.stop) == theirs
