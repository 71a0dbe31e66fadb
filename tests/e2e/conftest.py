"""The fixtures that several files use, and which tests run where."""

import hashlib
import os
import random
import shutil
import zlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import BIN, BUILD, GUEST, KERNEL_MODE, Supervisor, processes  # noqa: E402
from harness.measuring import Measure  # noqa: E402
from harness.releases import RELEASES  # noqa: E402
from harness.services import Service  # noqa: E402

SUPERVISOR = pytest.StashKey()

# The seed of the tests' order. It is put in the environment so that xdist's processes agree on it.
ORDER = os.environ.setdefault("COPPICE_ORDER", str(random.randrange(1, 32768)))

# The sanitizer suite runs the smoke tests, and always the same share of the others.
ONE_IN = int(os.environ.get("COPPICE_ONE_IN", "1"))


def is_sampled(item, marks):
    return "smoke" in marks or zlib.crc32(item.nodeid.encode()) % ONE_IN == 0


def belongs_here(marks):
    for special in "systemd", "containers":
        if GUEST == special or special in marks:
            return GUEST == special and special in marks
    if GUEST:
        return bool(marks & {"contract", "cgroups", "guest"}) and "compatibility" not in marks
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
        (here if belongs_here(marks) and is_sampled(item, marks) else elsewhere).append(item)
        if "root" in marks and os.geteuid() != 0:
            item.add_marker(pytest.mark.skip("needs root"))
        if "cgroups" in marks and KERNEL_MODE == "none":
            item.add_marker(pytest.mark.skip("needs cgroups that this user may create"))
    config.hook.pytest_deselected(items=elsewhere)
    # Sorted by a hash, so that any subset of the tests keeps its order under the same seed.
    items[:] = sorted(here, key=lambda item: hashlib.sha256(
        f"{ORDER} {item.nodeid}".encode()).digest())


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"COPPICE_ORDER={ORDER} gives this order again")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    supervisor = item.stash.get(SUPERVISOR, None)
    if supervisor and report.failed and report.when == "call":
        report.sections.extend(supervisor.diagnosis())
        supervisor.test_failed = True


@pytest.fixture(scope="session", autouse=True)
def programs():
    """Copies the programs to where every user can run them, which the checkout may not be."""
    os.umask(0o022)
    processes.adopt_orphans()
    processes.pass_on_default_signals()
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
    supervisor = request.node.stash[SUPERVISOR] = Supervisor(mode)
    yield supervisor
    supervisor.close()


@pytest.fixture(params=RELEASES, ids=lambda release: release.commit)
def release(request):
    if not request.param.program.exists():
        pytest.skip(f"needs the release {request.param.commit}, which `./dev releases` builds "
                    "in a clone that has the whole history")
    return request.param


@pytest.fixture
def outsider(coppice):
    """A service that Coppice does not start."""
    service = Service(coppice)
    yield service
    service.stop()


@pytest.fixture
def measure(coppice, mode):
    return Measure(coppice, mode)
