"""The fixtures that several files use, and which tests run where."""

import os
import shutil
import zlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import BIN, BUILD, GUEST, KERNEL_MODE, Supervisor, processes  # noqa: E402
from harness.measuring import Measure  # noqa: E402

REPORT = pytest.StashKey()


def belongs_here(marks):
    if GUEST == "systemd" or "systemd" in marks:
        return GUEST == "systemd" and "systemd" in marks
    if GUEST:
        return bool(marks & {"contract", "cgroups", "guest"})
    return "guest" not in marks


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if marked("contract") and "mode" in metafunc.fixturenames:
        modes = {KERNEL_MODE} if GUEST or marked("cgroups") else {KERNEL_MODE, "none"}
        metafunc.parametrize("mode", sorted(modes))


def pytest_collection_modifyitems(config, items):
    here, elsewhere = [], []
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        (here if belongs_here(marks) else elsewhere).append(item)
        if "root" in marks and os.geteuid() != 0:
            item.add_marker(pytest.mark.skip("needs root"))
        if "cgroups" in marks and KERNEL_MODE == "none":
            item.add_marker(pytest.mark.skip("needs cgroups that this user may create"))
    config.hook.pytest_deselected(items=elsewhere)
    # Mixed, but always alike, so that no one process is dealt all the slow tests of a file.
    if "PYTEST_XDIST_WORKER" in os.environ:
        here.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
    items[:] = here


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    supervisor = item.stash.get(REPORT, None)
    if supervisor and report.failed and report.when == "call":
        report.sections.extend(supervisor.diagnosis())
        supervisor.test_failed = True


@pytest.fixture(scope="session", autouse=True)
def programs():
    """Copies the programs to where every user can run them, which the checkout may not be."""
    os.umask(0o022)
    processes.adopt_orphans()
    BIN.mkdir()
    try:
        for name in "coppice", "test-worker":
            shutil.copy(BUILD / name, BIN)
        yield
    finally:
        shutil.rmtree(BIN)


@pytest.fixture
def mode():
    """The cgroup mode under test, as status names it: "v2", "v1" or "none"."""
    return KERNEL_MODE


@pytest.fixture
def coppice(request, mode):
    """A supervisor with a folder of its own, not yet started."""
    supervisor = request.node.stash[REPORT] = Supervisor(mode)
    yield supervisor
    supervisor.close()


@pytest.fixture
def measure(coppice, mode):
    return Measure(coppice, mode)
