"""A WSGI application that never frees the 256 KiB that each POST takes."""

from collections.abc import Callable
from typing import Any

leaked: list[bytes] = []


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    if environ["REQUEST_METHOD"] == "POST":
        environ["wsgi.input"].read()
        leaked.append(b"x" * 256 * 1024)
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"ok\n"]
