#!/usr/bin/python3
"""A dynamic inventory: 11 groups, and HOSTS hosts (101) with 500 variables each, all local."""

import json
import os

GROUPS = 11
VARIABLES = 500

hosts = [f"host{number:03}" for number in range(int(os.environ.get("HOSTS", 101)))]
groups = {f"group{number:02}": {"hosts": hosts[number::GROUPS]} for number in range(GROUPS)}
variables = {host: {f"setting{number:03}": f"{host}-{number}" for number in range(VARIABLES)}
             for host in hosts}
print(json.dumps({**groups, "_meta": {"hostvars": variables}}))
