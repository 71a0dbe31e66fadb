"""Answers with its pid. A request for /report leaks 40 MiB."""

import os
from wsgiref.types import StartResponse, WSGIEnvironment

reports = []


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    environ["wsgi.input"].read()
    if environ["PATH_INFO"] == "/report":
        reports.append(b"x" * (40 << 20))
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"%d\n" % os.getpid()]
