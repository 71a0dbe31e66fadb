"""Runs the leaking pool under load, and counts its recycles and the requests that failed."""

import argparse
import http.client
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLIENTS = 4
PAUSE = 0.02


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def post(port: int) -> bool:
    """One request on its own connection, never retried."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("POST", "/", b"hello")
        reply = connection.getresponse()
        return reply.status == 200 and reply.read() == b"ok"
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def send_until(port: int, end: float, server: "subprocess.Popen[bytes]") -> Counter[bool]:
    outcomes: Counter[bool] = Counter()
    while time.monotonic() < end and server.poll() is None:
        outcomes[post(port)] += 1
        time.sleep(PAUSE)
    return outcomes


def demonstrate(coppice: str, folder: Path, seconds: float) -> int:
    port = free_port()
    policy = folder / "coppice.toml"
    policy.touch(0o644)
    policy.write_text((HERE / policy.name).read_text().replace(":8080", f":{port}"))
    shutil.copy(HERE / "app.py", folder)
    print(f"\n{policy.read_text()}", flush=True)

    def command(name: str, *flags: str) -> list[str]:
        return [coppice, name, "-c", str(policy), *flags]

    with subprocess.Popen(command("run")) as server:
        try:
            while subprocess.run(command("wait"), capture_output=True).returncode != 0:
                if server.poll() is not None:
                    sys.exit("Coppice did not start")
                time.sleep(0.1)
            end = time.monotonic() + seconds
            with ThreadPoolExecutor(CLIENTS) as threads:
                loads = [threads.submit(send_until, port, end, server) for _ in range(CLIENTS)]
            outcomes = sum((load.result() for load in loads), Counter[bool]())
            print(flush=True)
            subprocess.run(command("status"))
            print(flush=True)
            status = subprocess.run(command("status", "--json"), stdout=subprocess.PIPE).stdout
        finally:
            server.terminate()

    recycles = json.loads(status)["pools"][0]["recycles"]
    print(f"\n{recycles} recycles, {sum(outcomes.values())} requests, {outcomes[False]} failed")
    return 1 if outcomes[False] else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coppice", help="the binary")
    parser.add_argument("--seconds", type=float, default=30, help="how long the load lasts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="coppice-demo-") as folder:
        return demonstrate(arguments.coppice, Path(folder), arguments.seconds)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
