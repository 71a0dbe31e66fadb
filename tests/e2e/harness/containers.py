"""The static binary as PID 1 of a real container. It runs only in the guest."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .control import Control
from .places import BUILD, GUEST, WORKER
from .processes import output_of
from .waiting import TIMEOUT, until

# With "docker", dockerd must be running already.
ENGINE = os.environ.get("COPPICE_ENGINE", "podman")

RIGHTS = {
    "root": [],
    "nobody": ["--user=65534:65534", "--read-only", "--cap-drop=all",
               "--security-opt=no-new-privileges"],
}

PODMAN_FILES = {
    "CONTAINERS_CONF": '[containers]\nlog_driver = "k8s-file"\n'
                       '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n',
    "CONTAINERS_STORAGE_CONF": '[storage]\ndriver = "vfs"\ngraphroot = "/run/images"\n'
                               'runroot = "/run/containers/storage"\n',
}


def make_image(scratch):
    """An image with the two programs, and links for a /usr that may be mounted. Gives its name."""
    assert GUEST == "containers"
    for variable, text in PODMAN_FILES.items():
        (scratch / variable).write_text(text)
        os.environ[variable] = str(scratch / variable)
    root = scratch / "root"
    (root / "etc").mkdir(parents=True)
    shutil.copy(BUILD / "dist/coppice", root)
    shutil.copy(WORKER, root)
    for name in "passwd", "group":
        shutil.copy(f"/etc/{name}", root / "etc")
    for name in "bin", "sbin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    image = f"localhost/coppice-{os.getpid()}"
    output_of("tar", "-C", root, "-cf", scratch / "image.tar", ".")
    output_of(ENGINE, "import", scratch / "image.tar", image)
    return image


@contextlib.contextmanager
def in_network_of(pid):
    """This thread, and those that it starts meanwhile, use the loopback of that process."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
        assert setns(theirs.fileno(), 0) == 0
        try:
            yield
        finally:
            assert setns(ours.fileno(), 0) == 0


class Container(Control):
    """It has 128 MiB and no swap, and shares one folder with the test. Its pool is "main"."""

    def __init__(self, image):
        self.folder = Path(tempfile.mkdtemp(prefix="cop-", dir="/run"))
        super().__init__(self.folder / "control" / "sock", {})
        self.folder.chmod(0o777)
        self.image = image
        self.engine = None

    def start(self, rights, *arguments, mount_usr=False):
        """Runs `coppice ARGUMENTS`, and does not wait."""
        self.start_program(rights, ["/coppice", *arguments], mount_usr)

    def start_program(self, rights, argv, mount_usr=False, network="host"):
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "w") as err:
            self.engine = subprocess.Popen(
                [ENGINE, "run", f"--name={self.folder.name}", f"--network={network}",
                 "--memory=128m", "--memory-swap=128m", f"--volume={self.folder}:{self.folder}",
                 f"--workdir={self.folder}", *RIGHTS[rights],
                 *(["--volume=/usr:/usr:ro"] if mount_usr else []), self.image,
                 *map(str, argv)], stdin=subprocess.DEVNULL, stdout=out, stderr=err)

    def first_process(self):
        """Waits for it, and gives the pid that it has outside."""
        ask = [ENGINE, "inspect", "--format={{.State.Pid}}", self.folder.name]
        return until(lambda: int(subprocess.run(ask, capture_output=True).stdout.strip() or 0))

    def wrap(self, rights, flags, command, **options):
        """Waits until the control socket answers."""
        def answers():
            assert self.engine.poll() is None, self.read("stderr")
            with contextlib.suppress(OSError):
                return self.supervisor()

        self.start(rights, "--socket", self.socket, *flags.split(), "--", *command, **options)
        until(answers)

    def forks(self, count, without=()):
        until(lambda: len(self.ready("main", without)) == count)
        return self.pids("main")

    def touch(self, name):
        (self.folder / name).touch()

    def read(self, name):
        return (self.folder / name).read_text(errors="replace")

    def exit_status(self):
        return self.engine.wait(TIMEOUT)

    def stop(self):
        """The engine passes TERM on to PID 1."""
        self.engine.terminate()
        return self.exit_status()

    def close(self):
        if self.engine:
            print(self.read("stdout")[-4000:], self.read("stderr")[-4000:])
            if self.engine.poll() is None:
                with contextlib.suppress(OSError):
                    print(self.ask("status"), *self.events(), sep="\n")
                output_of(ENGINE, "kill", self.folder.name)
                self.exit_status()
        shutil.rmtree(self.folder)
