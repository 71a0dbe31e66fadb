"""What was written against a release keeps working: policies, command lines and the tools' JSON."""

import json
import re
import subprocess

import pytest

from harness import COPPICE, TIMEOUT, SOURCE, pool, worker
from losses import lost_fields, lost_schema, lost_values

pytestmark = pytest.mark.compatibility

TRACE = SOURCE / "tests/traces/scripted/leak-c-fast.csv"


@pytest.fixture
def both(coppice, release):
    """Runs a command line with the release and then the build. Each gives (status, stdout)."""
    def run(program, arguments):
        process = coppice.spawn([program, *arguments], stdout=subprocess.PIPE, text=True,
                                env=coppice.client_environment())
        output = process.communicate(timeout=TIMEOUT)[0]
        return process.returncode, output

    return lambda *arguments: [run(program, arguments) for program in (release.program, COPPICE)]


def parsed(outcomes):
    assert [status for status, _ in outcomes] == [0, 0]
    return [json.loads(output) for _, output in outcomes]


def test_the_schema_accepts_all_that_it_did(both):
    assert lost_schema(*parsed(both("schema"))) == []


def test_the_releases_own_policies_resolve_to_the_same_values(coppice, release, both):
    """Those of its examples, and those in its manual that it accepts as whole files."""
    texts = [path.read_text() for path in sorted(release.source.glob("e*/**/coppice.toml"))]
    for page in sorted(release.source.glob("docs/*.md")):
        texts += re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
    accepted = 0
    for text in texts:
        outcomes = both("check", "--json", coppice.put("coppice.toml", text))
        if outcomes[0][0] == 0:
            accepted += 1
            assert lost_values(*parsed(outcomes)) == [], text
    assert accepted >= 20


def test_each_profile_resolves_to_the_same_values_and_loads_as_it_was_printed(coppice, both):
    old, new = parsed(both("profiles", "--json"))
    assert old["profiles"] and lost_fields(old, new) == []
    for profile in old["profiles"]:
        coppice.put("profiles/copy.toml", profile["text"])
        coppice.write(built_in=pool(["true"], profile=profile["name"]),
                      copied=pool(["true"], profile="copy"))
        assert lost_values(*parsed(both("check", "--json", coppice.policy))) == [], profile["name"]


def commands(help_text):
    return set(re.findall(r"^  ([a-z]+)  ", help_text, re.M))


def flags(help_text):
    """Each spelling, with the name of its value or else ""."""
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(?: (\S+))?  ", help_text, re.M)
    return {flag: value for short, long, value in rows for flag in (short, long) if flag}


def test_each_command_takes_the_flags_that_it_did(coppice, both):
    """No supervisor runs, so a client that has understood its flags exits with 4 and not 2."""
    coppice.write(web=pool())
    samples = {
        "CMD...": "true", "--": "--", "CODE": "3", "CPU": "50%", "FILE": coppice.policy,
        "FORMAT": "systemd", "FROM:TO": "15:3", "KEY": "memory", "KEY=VALUE": "stop.timeout=1s",
        "MODE": "off", "N": "2", "NAME": "generic", "PATH": coppice.socket, "POOL": "web",
        "SIG": "HUP", "SIGNAL": "TERM", "SIZE": "200M", "TARGET": "web", "TIME": "100ms",
        "TRACE": TRACE, "--report": "report.html"}
    old, new = (commands(text) for _, text in both("help"))
    assert "status" in old and old <= new
    for command in sorted(old):
        (_, old_help), (_, new_help) = both("help", command)
        gone = flags(old_help).keys() - flags(new_help).keys()
        assert "--help" in flags(old_help) and not gone, command
        usage = re.search(r"^Usage: coppice \w+(.*)", old_help, re.M)[1].split()
        operands = [samples[word] for word in usage if not word.startswith("[")]
        # `run` would not return. test_release_protocol.py starts it.
        for flag, value in flags(old_help).items() if command != "run" else []:
            line = [command, flag, *([samples.get(flag, samples[value])] if value else []),
                    *operands]
            (was, _), (now, _) = both(*line)
            assert now == was, line


def test_common_failures_exit_as_they_did(coppice, both):
    broken = coppice.put("broken.toml", "[pool.web]\nwokers = 2\n")
    for status, *line in [
        (2, "stauts"), (2, "status", "--no-such-flag"), (2, "scale", "web"), (4, "status"),
        (2, "scale", "web", "many"), (2, "check", broken), (2, "check", "missing.toml"),
        (2, "run", broken), (2, "run", "--config", broken), (2, "replay", "missing.csv"),
        (7, "--", *worker("exit 7")), (137, "--", "sh", "-c", "kill -KILL $$"),
        (127, "--", "no-such-program"), (126, "--", broken),
        (0, "-e", "7", "--", *worker("exit 7")),
        (125, "wrap", "--recycle-at", "much", "--", "true"),
        (7, "wrap", "--recycle-at", "1G", "--", *worker("exit 7")),
        (7, "measure", "--", *worker("exit 7")), (127, "measure", "--", "no-such-program"),
        (0, "--version"),
    ]:
        assert [found for found, _ in both(*line)] == [status, status], line


def test_replay_and_doctor_give_the_fields_that_they_did(both):
    line = "replay", "--json", "--set", "memory.recycle_at=48M", "--set", "leak.window=10m", TRACE
    old, new = parsed(both(*line))
    assert lost_fields(old, new) == []
    assert (new["verdict"], new["recycle_reason"]) == (old["verdict"], old["recycle_reason"])
    (was, old), (now, new) = both("doctor", "--json")
    assert now == was and lost_fields(json.loads(old), json.loads(new)) == []


def test_measure_reports_the_fields_that_it_did(coppice, release):
    reports = []
    for program in release.program, COPPICE:
        job = worker("say loading sleep 0.5 allocate 60M sleep 0.5 exit 0")
        process = coppice.spawn([program, "measure", "--memory-max", "200M", "--report",
                                 "report.json", "--", *job])
        assert process.wait(TIMEOUT) == 0
        reports.append(json.loads(coppice.read("report.json")))
        (coppice.folder / "report.json").unlink()
    assert reports[0]["jumps"] and lost_fields(*reports) == []
