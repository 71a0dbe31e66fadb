"""`import`: what each setting becomes, and that the rest is warned of."""

import socket
import subprocess

import pytest

from harness import MIB
from harness.importing import imported


@pytest.mark.smoke
def test_a_supervisord_program_keeps_its_meaning(coppice):
    pools, warnings = imported(coppice, "supervisord", "supervisord.conf", """\
        [supervisord]
        environment=SITE="a, b",MODE=shared
        [include]
        files = programs/*.ini
        [group:site]
        programs=web
        [eventlistener:memmon]
        command=memmon -g site=200MB --any=1GB -m ops@example.org
        """, **{"programs/web.ini": """\
        \ufeff[program:web]\r
        Command = %(here)s/serve --port=80%(process_num)02d ; a comment
            --format '{slot} 100%%'
        numprocs: 4
        environment=MODE="own",
            NAME=%(program_name)s-%(group_name)s
        user=nobody:nogroup
        exitcodes=0,2
        stopsignal=QUIT
        stopasgroup=true
        startsecs=5
        startretries=3
        stdout_logfile=/var/log/web-%(process_num)s.log
        stdout_logfile_maxbytes=1048576
        umask=banana
        [program:my.job]
        command=job %(ENV_MODE)s %(unknown)s
        autorestart=false
        """})
    web = pools["web"]
    assert web["command"] == [f"{coppice.folder}/programs/serve", "--port=800{slot}", "--format",
                              "{{slot}} 100%"]
    assert web["env"] == {"SITE": "a, b", "MODE": "own", "NAME": "web-site"}
    assert (web["workers"], web["user"], web["group"]) == (4, "nobody", "nogroup")
    assert (web["restart"], web["success_codes"]) == ("on-failure", [0, 2])
    assert web["start"]["ready"] == 5
    assert web["stop"] == {"signal": "QUIT", "scope": "tree", "timeout": 10}
    assert web["log"] == {"file": "/var/log/web-{slot}.log", "rotate_at": MIB, "keep": 10}
    assert web["memory"]["recycle_at"] == 200 * MIB
    assert (pools["my-job"]["restart"], pools["my-job"]["memory"]["recycle_at"]) == (
        "never", 1024 * MIB)
    assert pools["my-job"]["command"][1] == "shared"
    for words in ("web.ini:12: startretries", "umask: left out", "group:site", "memmon's -m",
                  "named my-job", "%(unknown)s has no value"):
        assert words in warnings


def test_process_numbers_that_slots_cannot_follow_become_pools(coppice):
    pools, _ = imported(coppice, "supervisord", "s.conf", """\
        [program:web]
        command=serve %(process_num)d
        numprocs=2
        numprocs_start=8001
        """)
    assert {name: pool["command"][1] for name, pool in pools.items()} == {
        "web-8001": "8001", "web-8002": "8002"}


def test_a_fastcgi_program_gets_its_socket_as_standard_input(coppice):
    pools, _ = imported(coppice, "supervisord", "s.conf", """\
        [fcgi-program:php]
        command=readlink /proc/self/fd/0
        socket=unix:///run/%(program_name)s.sock
        socket_mode=0660
        """)
    assert (pools["php"]["listen"], pools["php"]["listen_mode"]) == (["/run/php.sock"], "660")
    with socket.socket(socket.AF_UNIX) as held:
        shown = subprocess.check_output(["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh",
                                         *pools["php"]["command"]], stdin=held)
    assert shown.startswith(b"socket:")


def test_a_systemd_service_keeps_its_meaning(coppice):
    pools, warnings = imported(coppice, "systemd", "web@blue.service", """\
        [Unit]
        After=network.target
        [Service]
        Type=notify
        ExecStart=/bin/old
        User=nobody
        Environment="GREETING=a b" COLOUR=%i
        EnvironmentFile=-/etc/default/%p
        Restart=on-abnormal
        SuccessExitStatus=143 SIGKILL
        TimeoutStartSec=infinity
        KillSignal=SIGINT
        LimitNOFILE=1024:4096
        LimitMEMLOCK=65536
        MemoryMax=1073741824
        CPUQuota=150%
        TasksMax=15%
        CapabilityBoundingSet=
        PrivateTmp=yes
        """, **{"web@.service.d/all.conf": "[Service]\nEnvironment=SHARED=yes\n",
                "web@.service.d/override.conf": "[Service]\nEnvironment=HIDDEN=yes\n",
                "web@blue.service.d/override.conf": """\
        [Service]
        ExecStart=
        ExecStart=/usr/bin/serve "two words" \\
        # a comment
            --tab=\\t $$5
        """})
    web = pools["web-blue"]
    assert web["command"] == ["/usr/bin/serve", "two words", "--tab=\t", "$5"]
    assert web["env"] == {"GREETING": "a b", "COLOUR": "blue", "SHARED": "yes"}
    assert (web["user"], web["directory"], web["start"]["ready"]) == ("nobody", "/", "notify")
    assert (web["restart"], web["success_codes"]) == ("on-failure", [0, 143])
    assert web["stop"] == {"signal": "INT", "scope": "tree", "timeout": 90}
    assert web["limits"] == {"nofile": {"soft": 1024, "hard": 4096},
                             "memlock": {"soft": 65536, "hard": 65536}}
    assert (web["memory"]["max"], web["cpu"]["max"]) == (1024 * MIB, 1.5)
    assert web["sandbox"]["capabilities"] == []
    for words in ":2: After", "on-abnormal became", "SIGKILL is", "TasksMax: left", "PrivateTmp":
        assert words in warnings


def test_variables_in_exec_start_expand_as_they_did(coppice):
    pools, _ = imported(coppice, "systemd", "a.service", """\
        [Service]
        ExecStart=printf [%%s] $OPTS ${OPTS} $EMPTY "`x` $$y *"
        """)
    shown = subprocess.check_output(pools["a"]["command"], env={"OPTS": "-a *"}, text=True)
    assert shown == "[-a][*][-a *][`x` $y *]"


@pytest.mark.parametrize("kind, text, words", [
    ("systemd", "[Socket]\nListenStream=80\n", "no ExecStart"),
    ("systemd", '[Service]\nExecStart=a "b\n', ":2:1: a quote is never closed"),
    ("supervisord", "[program:a]\nuser=b\n", "has no command"),
    ("supervisord", "just words\n", ":1:1: this is not a setting"),
    ("upstart", "", "write supervisord, systemd or pm2"),
])
def test_what_cannot_be_a_pool_is_refused(coppice, kind, text, words):
    coppice.put("file", text)
    done = coppice.cli("import", kind, coppice.folder / "file", expect=2)
    assert words in done.stderr and done.stdout == ""
