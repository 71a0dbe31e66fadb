"""A web worker that never frees the 64 KiB that each request takes."""

import os
import selectors
import signal
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer

leaked: list[bytes] = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        leaked.append(b"x" * 64 * 1024)
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, format: str, *args: object) -> None:
        pass


def say_ready() -> None:
    address = os.environ["NOTIFY_SOCKET"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)


def main() -> None:
    server = HTTPServer(("", 0), Handler, bind_and_activate=False)
    server.socket = socket.socket(fileno=3)  # Coppice holds the port, and passes it here
    server.socket.setblocking(False)  # a sibling may accept first

    # TERM is held back, and looked for only between requests.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    say_ready()
    with selectors.DefaultSelector() as selector:
        selector.register(server, selectors.EVENT_READ)
        while signal.SIGTERM not in signal.sigpending():
            if selector.select(timeout=0.1):
                server.handle_request()


if __name__ == "__main__":
    main()
