"""The state folder: a snapshot that is torn or from another release, and a full disk."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pytest

from harness import SOURCE, Load, free_address, pool, processes, until
from harness.snapshot import edit_snapshot


def test_a_clean_stop_leaves_the_journal_and_no_snapshot(coppice):
    coppice.run(web=pool())
    [first] = coppice.ready("web")
    coppice.await_files()
    assert (coppice.state_dir / "snapshot.jsonl").stat().st_mode & 0o777 == 0o600
    coppice.stop()
    assert sorted(path.name for path in coppice.state_dir.iterdir()) \
        == ["events.jsonl", "learned.json", "lock"]
    coppice.start()
    assert coppice.events("exit", pid=first)


@pytest.mark.parametrize("damage", [
    lambda text: text + '["worker",7,{"pool":"w',
    lambda text: text + '["worker",1,{"phase":"dancing"}]\n["commit"]\n',
    lambda text: text + '["supervisor",{"newest_worker":1}]\n' + text.splitlines(True)[-1],
], ids=["torn", "nonsense", "wrong checksum"])
def test_a_damaged_snapshot_is_set_aside_and_its_sound_part_used(coppice, damage):
    coppice.run(web=pool(workers=2))
    pids = coppice.ready("web")
    coppice.kill_all()
    damaged = damage(coppice.read("state/snapshot.jsonl"))
    (coppice.state_dir / "snapshot.jsonl").write_text(damaged)
    coppice.start()
    assert coppice.ready("web") == pids
    until(lambda: "set aside as snapshot.jsonl.corrupt" in coppice.read("stderr"))
    assert coppice.read("state/snapshot.jsonl.corrupt") == damaged


@pytest.mark.parametrize("keep", [0, 10, 200])
def test_a_snapshot_cut_short_by_a_power_cut_is_set_aside(coppice, keep):
    coppice.run(web=pool())
    pids = coppice.ready("web")
    coppice.kill_all()
    processes.kill(*pids)
    (coppice.state_dir / "snapshot.jsonl").write_text(coppice.read("state/snapshot.jsonl")[:keep])
    coppice.start()
    coppice.ready("web", without=pids)
    until(lambda: "set aside as snapshot.jsonl.corrupt" in coppice.read("stderr"))


def test_a_later_releases_snapshot_is_left_alone_and_so_are_its_workers(coppice):
    coppice.run(web=pool())
    pids = coppice.ready("web")
    coppice.kill_all()
    path = coppice.state_dir / "snapshot.jsonl"
    sound = path.read_text()
    path.write_text(sound.replace(",1,", ",2,", 1))
    coppice.launch()
    assert coppice.exit_status() == 1 and "use a later release" in coppice.read("stderr")

    # Fields that a later release has added within the same version are passed over.
    path.write_text(sound)
    edit_snapshot(coppice, lambda kind, *parts: kind == "worker" and parts[1].update(mood="calm"))
    coppice.start()
    assert coppice.ready("web") == pids


def test_the_files_of_version_1_are_opened_whole(coppice):
    fixtures = SOURCE / "tests/fixtures"
    coppice.cli("vet", input=(fixtures / "snapshot-v1.jsonl").read_text())
    coppice.state_dir.mkdir(mode=0o711)
    shutil.copyfile(fixtures / "journal-v1.jsonl", coppice.state_dir / "events.jsonl")
    shutil.copyfile(fixtures / "snapshot-v1.jsonl", coppice.state_dir / "snapshot.jsonl")
    _, *events = map(json.loads, coppice.lines("state/events.jsonl"))
    coppice.run(web=pool())
    coppice.ready("web")
    assert coppice.events()[:len(events)] == events and len(events) == 40
    assert list(coppice.state_dir.glob("*.corrupt")) == []


def test_supervision_outlasts_the_state_folder(coppice):
    coppice.run(web=pool())
    coppice.ready("web")
    shutil.rmtree(coppice.state_dir.replace(coppice.folder / "removed"))
    coppice.cli("recycle", "web")
    coppice.kill_daemon()
    coppice.cli("recycle", "web")


def small_disk(coppice, options):
    """Has the supervisor run with a tmpfs of its own. Returns a function that gives its path."""
    disk = coppice.folder / "disk"
    disk.mkdir()
    coppice.settings["state_dir"] = disk / "state"
    coppice.launcher = ["unshare", "--mount", "sh", "-c",
                        f'mount -t tmpfs -o mode=755,{options} tmpfs {disk} && exec "$@"', "sh"]
    return lambda: Path(f"/proc/{coppice.keeper.pid}/root{disk}")


def fill(folder):
    folder.mkdir()
    with contextlib.suppress(OSError):
        for number in range(1000):
            (folder / str(number)).write_bytes(bytes(4096))
    with contextlib.suppress(OSError):
        for number in range(1000):
            (folder / f"empty-{number}").touch()


@pytest.mark.root
def test_a_full_disk_never_stops_supervision(coppice):
    address = free_address()
    disk = small_disk(coppice, "size=256k,nr_inodes=100")
    keys = {"listen": [address], "log": {"file": "disk/web.log"}}
    steps = "thread [ count 1000000 500 0.01 ] ready serve"
    coppice.run(web=pool(steps, **keys))
    coppice.ready("web")
    fill(disk() / "filler")

    with Load(address) as load:
        coppice.write(web=pool(steps, workers=2, **keys))
        coppice.cli("reload")
        coppice.cli("recycle", "web")
        pids = coppice.ready("web")
        coppice.kill_daemon()
        coppice.cli("upgrade")
        assert coppice.ready("web") == pids
        coppice.cli("recycle", "web")
    assert load.failures == [] and coppice.events("exit", pid=pids[0])
    assert re.search("the state is not being saved.*No space left", coppice.notes("web"))
    until(lambda: coppice.pool("web")["dropped_log_bytes"] > 0)

    coppice.cli("stop", "web:0")
    shutil.rmtree(disk() / "filler")
    (disk() / "web.log").write_text("")
    coppice.write(web=pool(steps, workers=2, listen=[address]))
    coppice.cli("reload")
    until(lambda: "No space left" not in coppice.notes("web"))
    coppice.await_files()
    assert f'"pid":{coppice.pids("web")[0]},' in (disk() / "state/snapshot.jsonl").read_text()
    assert f'"pid":{pids[0]},' in (disk() / "state/events.jsonl").read_text()
