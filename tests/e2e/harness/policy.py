"""Policies as dictionaries, and their TOML."""

import json
import os
import shlex

from .places import WORKER

MIB = 1 << 20


def worker(steps):
    """The test worker's command line. tests/worker/steps.cpp lists the steps."""
    return [WORKER, *shlex.split(steps)]


def sh(script, *arguments):
    """A command line. The script has the arguments from $1 on."""
    return ["sh", "-c", script, "sh", *arguments]


def pool(command="ready", **keys):
    """A pool that runs the test worker's steps, or an argv.

    Unless `start` says otherwise, a worker is ready at its `ready` step, or else after 100 ms.
    """
    argv = worker(command) if isinstance(command, str) else command
    start = {"ready": "notify" if "ready" in argv else "100ms", **keys.pop("start", {})}
    return {"command": argv, "start": start, **keys}


def toml_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False, default=os.fspath).replace("\x7f", r"\u007f")


def toml_table(name, keys):
    return f"[{name}]\n" + "".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items())
