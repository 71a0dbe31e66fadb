"""`coppice replay`: a policy over a recorded trace."""

import json

import pytest

from harness import MIB, SOURCE, pool

TRACES = SOURCE / "tests/traces/tuning"
STEADY_LEAK = TRACES / "leak-python-steady.csv"  # 85 KiB/s, from 4 MiB to 105 MiB in 20 minutes


def replay(coppice, trace, *settings, flags=()):
    sets = [word for setting in settings for word in ("--set", setting)]
    return coppice.json("replay", trace, *sets, *flags)


@pytest.mark.smoke
def test_a_leak_is_flagged_and_measured(coppice):
    result = replay(coppice, STEADY_LEAK, "leak.window=10m")
    assert result["verdict"] == "leaking"
    assert result["growth_bytes_per_second"] == pytest.approx(85 * 1024, rel=0.05)
    assert 720 <= result["first_flagged_seconds"] <= 800
    assert result["recycle_seconds"] is None
    assert "leaking: the worker has grown" in coppice.cli(
        "replay", STEADY_LEAK, "--set", "leak.window=10m").stdout


def test_a_trace_shorter_than_the_window_is_undecided(coppice):
    result = replay(coppice, STEADY_LEAK, "leak.window=1h")
    assert (result["verdict"], result["growth_bytes_per_second"]) == ("undecided", None)


@pytest.mark.parametrize("settings, field, reason, seconds", [
    (["memory.recycle_at=50M"], "recycle_seconds", "memory", 545),
    (["memory.pool_recycle_at=200M", "workers=4"], "recycle_seconds", "memory", 545),
    (["memory.recycle_at=200M", "leak.action=recycle"], "recycle_seconds", "leak", 750),
    (["memory.max=50M", "memory.recycle_at=off"], "oom_seconds", None, 545)])
def test_the_verdict_is_the_last_samples_whatever_came_before(coppice, settings, field, reason,
                                                              seconds):
    result = replay(coppice, STEADY_LEAK, "leak.window=10m", *settings)
    assert result[field] == pytest.approx(seconds, abs=30)
    assert (result["recycle_reason"], result["verdict"]) == (reason, "leaking")


def test_a_spike_is_not_a_leak_and_sustain_lets_it_pass(coppice):
    spiky = TRACES / "healthy-python-spikes.csv"
    assert replay(coppice, spiky, "memory.recycle_at=50M")["recycle_reason"] == "memory"
    result = replay(coppice, spiky, "memory.recycle_at=50M", "memory.sustain=1m",
                    "leak.action=recycle", "leak.window=10m")
    assert result["verdict"] == "healthy"
    assert (result["first_flagged_seconds"], result["recycle_seconds"]) == (None, None)


def test_a_pool_comes_from_a_file_and_settings_override_it(coppice):
    coppice.write(db=pool(), web=pool(workers=2, after=["db"], autostart=False,
                                      memory={"max": "250M"}, leak={"window": "10m"}))
    web = ["-c", coppice.policy, "--pool", "web"]
    as_written = replay(coppice, STEADY_LEAK, flags=web)
    assert as_written["recycle_reason"] == "leak"
    assert replay(coppice, STEADY_LEAK, "leak.warmup=2m", flags=web) == as_written
    assert replay(coppice, STEADY_LEAK, "leak.horizon=1m", flags=web)["recycle_seconds"] is None
    assert "db, web" in coppice.cli("replay", STEADY_LEAK, *web[:2], expect=2).stderr
    coppice.cli("replay", STEADY_LEAK, *web[:3], "wb", expect=4)


def test_settings_give_what_the_same_keys_in_the_file_would(coppice):
    """Defaults that follow from an overridden key follow it, and the pool keeps its name."""
    def outcome(*settings, **keys):
        coppice.write(web=pool(leak={"window": "10m"}, **keys))
        return replay(coppice, STEADY_LEAK, *settings, flags=["-c", coppice.policy])

    assert outcome("leak.warmup=2m") == outcome()
    for size in "50M", "1G":
        written = outcome(workers=2, memory={"max": size})
        assert outcome(f"memory.max={size}", workers=2, memory={"max": "250M"}) == written
    assert written != outcome(workers=2, memory={"max": "250M"})

    shared = outcome("workers=4", profile="generic", memory={"pool_recycle_at": "400M"})
    assert shared == outcome(workers=4, memory={"pool_recycle_at": "400M"})
    assert shared != outcome(profile="generic", memory={"pool_recycle_at": "400M"})


def test_bad_input_is_named(coppice):
    refused = coppice.cli("replay", "-", input="seconds,bytes\n0,5\n1,lots\n", expect=2)
    assert refused.stderr.startswith('stdin:3: "lots" is not a size')
    assert "absent.csv" in coppice.cli("replay", "absent.csv", expect=2).stderr
    assert "window" in coppice.cli("replay", STEADY_LEAK, "--set", "leak.windw=1m", expect=2).stderr


def steady_leak_rows():
    return [tuple(map(float, line.split(","))) for line in STEADY_LEAK.read_text().split()[1:]]


def test_a_leak_is_the_same_in_each_tools_format(coppice):
    expected = replay(coppice, STEADY_LEAK, "leak.window=10m")
    rows = [(round(seconds * 1000) + 1767323045000, size) for seconds, size in steady_leak_rows()]
    psrecord = "# Elapsed time   CPU (%)     Real (MB)   Virtual (MB)\n" + "".join(
        f"{seconds:12.3f} {3:12.3f} {size / MIB:12.3f} {500:12.3f}\n"
        for seconds, size in steady_leak_rows())
    grafana = '"Time","web-1","web-2"\n' + "".join(
        f"{time},50000000,{size}\n" for time, size in reversed(rows))
    prometheus = json.dumps({"data": {"result": [
        {"metric": {}, "values": [[time / 1000, str(size / 1024)] for time, size in rows]}]}})
    for text, flags in ((psrecord, []), (grafana, ["--series", "web-2"]),
                        (prometheus, ["--unit", "KiB"])):
        result = replay(coppice, coppice.put("trace", text), "leak.window=10m", flags=flags)
        assert (result["verdict"], result["message"]) == ("leaking", expected["message"])


def test_what_is_unclear_in_a_trace_is_named(coppice):
    several = coppice.cli("replay", "-", input="Time,web-1,web-2\n0,5,5\n", expect=2)
    assert several.stderr.splitlines()[1:] == ["  web-1", "  web-2"]
    assert "--unit" in coppice.cli("replay", "-", input="time,rss\n0,51200\n", expect=2).stderr
    assumed = coppice.cli("replay", "-", "--json", input="seconds,rss\n0,5000000\n")
    note, = json.loads(assumed.stdout)["notes"]
    assert "taken as bytes" in note and note in assumed.stderr
    coppice.cli("replay", STEADY_LEAK, "--time-unit", "weeks", expect=2)
