"""Runs a leaking gunicorn beside healthy pools, and saves the live view: picture.py COPPICE SVG"""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

COLUMNS, ROWS = 118, 15

FILES = {"coppice.toml": """
[supervisor]
socket = "control.sock"
state_dir = "state"

[defaults]
leak = { warmup = "3s", window = "30s", horizon = "10s" }

[pool.api]
command = "gunicorn app --workers 3 --bind unix:api.sock"
profile = "gunicorn"
memory.recycle_at = "200M"

[pool.cache]
command = "redis-server --port 0 --unixsocket cache.sock"
memory.recycle_at = "100M"

[pool.jobs]
command = "python3 jobs.py"
workers = 2
memory.recycle_at = "150M"
""", "app.py": """
import os, threading, time
sessions = []

def leak():
    os.mkdir("one-leaks")
    while True:
        sessions.append(b"x" * 200_000)
        time.sleep(0.1)

def application(environ, start_response):
    start_response("204 No Content", [])
    return []

threading.Thread(target=leak, daemon=True).start()
""", "jobs.py": """
import random, time
while True:
    batch = b"x" * (random.randint(20, 60) << 20)
    time.sleep(random.uniform(1, 4))
    del batch
"""}

# Rich's own template loads a font from the web.
SVG = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: monospace; font-size: {char_height}px; }}
.{unique_id}-title {{ font-family: sans-serif; font-size: 18px; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def capture_top(coppice: str, folder: str) -> str:
    """The screen with its colours, once the leak has a forecast."""
    def tmux(*arguments: str) -> str:
        return subprocess.check_output(["tmux", "-u", "-f", "/dev/null", "-S", "tmux", *arguments],
                                       cwd=folder, text=True, env={**os.environ, "LANG": "C.UTF-8"})

    subprocess.run([coppice, "wait", "-c", "coppice.toml", "--timeout", "1m"], cwd=folder,
                   check=True)
    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), coppice, "top", "-c",
         "coppice.toml")
    try:
        for _ in range(120):
            time.sleep(1)
            if b"will reach" in subprocess.check_output([coppice, "events", "-c", "coppice.toml"],
                                                        cwd=folder):
                tmux("send-keys", "Down")
                time.sleep(20)
                return tmux("capture-pane", "-p", "-e", "-N")
        sys.exit("the leak was not found within two minutes")
    finally:
        tmux("kill-server")


def main(coppice: str, picture: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        with subprocess.Popen([coppice, "run", "-c", "coppice.toml"], cwd=folder,
                              stdout=subprocess.DEVNULL) as supervisor:
            try:
                screen = capture_top(coppice, folder)
            finally:
                supervisor.terminate()
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(screen.rstrip("\n")))
    console.save_svg(picture, title="coppice top", code_format=SVG)


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]), sys.argv[2])
