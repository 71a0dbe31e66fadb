"""A server that takes three minutes to load, and says how far it has got."""

import os
import signal
import socket
import time

TABLES = 60


def notify(*lines: str) -> None:
    address = os.environ["NOTIFY_SOCKET"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.sendto("\n".join(lines).encode(),
                       "\0" + address[1:] if address[0] == "@" else address)


def main() -> None:
    seconds = float(os.environ.get("LOAD_SECONDS", 180))
    for table in range(1, TABLES + 1):
        notify(f"STATUS=loading table {table} of {TABLES}", "EXTEND_TIMEOUT_USEC=10000000")
        time.sleep(seconds / TABLES)
    notify("STATUS=serving", "READY=1")
    signal.pause()


if __name__ == "__main__":
    main()
