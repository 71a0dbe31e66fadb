"""What a pool learns of its workers, and the limits that follow from it."""

import tomllib

from harness import MIB, pool, stays, until, worker

BRISK = {"warmup": "500ms", "window": "2s"}


def learned(coppice):
    return coppice.pool("web")["learned"]


def test_a_cache_that_fills_is_learned_and_kept_until_the_next_release(coppice):
    script = coppice.put("app.sh", 'exec "$@"\n')
    coppice.run(web=pool(["sh", script, *worker("ready thread [ leak 8M 40M ] sleep 999")],
                         memory={"recycle_at": "200M"}, leak={**BRISK, "action": "recycle"}))
    assert 36 * MIB < until(lambda: learned(coppice)["warm_up_bytes"]) < 70 * MIB
    assert "Workers level off at" in coppice.cli("explain", "web").stdout
    recycles = len(coppice.events("recycle"))
    assert recycles <= 1
    alarms = len(coppice.events("leak"))

    coppice.stop()
    coppice.start()
    until(lambda: learned(coppice)["workers_at_rest"] == 2)
    assert (len(coppice.events("recycle")), len(coppice.events("leak"))) == (recycles, alarms)

    coppice.put("app.sh", '# the next release\nexec "$@"\n')
    coppice.cli("recycle", "web")
    until(lambda: learned(coppice)["workers_at_rest"] == 0)


def test_a_damaged_file_of_lessons_is_set_aside(coppice):
    coppice.put("state/learned.json", '{"version": 1, "pools": {"web": {"warmed": "many"}}}', 0o600)
    coppice.run(web=pool())
    coppice.ready("web")
    assert any("learned.json.corrupt" in each["message"] for each in coppice.events("warning"))


def test_a_multiple_recycles_at_so_many_times_the_usual_size(coppice):
    coppice.run(web=pool("allocate 20M ready take go leak 20M 200M", memory={"recycle_at": "3x"},
                         leak={**BRISK, "action": "off"}))
    assert coppice.json("check", coppice.policy)["pools"]["web"]["memory"]["recycle_at"] == "3x"
    limit = until(lambda: coppice.pool("web")["limits"]["recycle_at"])
    assert limit == 3 * learned(coppice)["usual_bytes"] >= 60 * MIB
    stays(lambda: not coppice.events("recycle"))
    coppice.touch("go")
    recycle = coppice.event("recycle")
    assert recycle["reason"] == "memory" and "(3x the usual " in recycle["message"]


def test_suggest_gives_a_policy_that_loads_and_says_what_it_cannot_know(coppice):
    coppice.run(web=pool("allocate 30M ready", leak=BRISK), new=pool(),
                vast=pool(workers=2, memory={"recycle_at": "1T"}))
    until(lambda: learned(coppice)["workers_at_rest"])
    text = coppice.cli("suggest").stdout
    pools = tomllib.loads(text)["pool"]
    assert 60 <= int(pools["web"]["memory"]["recycle_at"].removesuffix("M")) < 120
    assert pools["new"] == {} and "too little history" in text
    assert "limits of all pools add up to 2" in text
    assert list(tomllib.loads(coppice.cli("suggest", "web").stdout)["pool"]) == ["web"]
    assert "the pools are new, vast, web" in coppice.cli("suggest", "wbe", expect=None).stderr

    coppice.write(web=pool("allocate 30M ready", leak=BRISK, **pools["web"]))
    coppice.cli("reload")
    stays(lambda: not coppice.events("recycle"))
