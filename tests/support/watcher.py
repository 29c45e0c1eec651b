"""Runs a command and writes, as JSON, where it listened, what it left and where it tried to go.

Usage: watcher.py REPORT COMMAND...
In a network namespace that has only loopback, every attempt to reach another address is counted
by the kernel as a packet without a route.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def unroutable_packets():
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


def watch(command):
    before = unroutable_packets()
    process = psutil.Popen(command)
    family, addresses = set(), set()
    while process.poll() is None:
        with suppress(psutil.Error):
            family.update(process.children(recursive=True))
        addresses |= {c.laddr.ip for c in psutil.net_connections("tcp") if c.status == "LISTEN"}
        time.sleep(0.5)
    return {
        "status": process.returncode,
        "listened_on": sorted(addresses),
        "processes": len(family),
        "left_behind": [p.name() for p in family if is_alive(p)],
        "unroutable": unroutable_packets() - before,
    }


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def isolated(command):
    """The command in a network namespace of its own, or None where none can be made."""
    prefix = ["unshare", "--net", "--", "sh", "-c", 'ip link set lo up && exec "$@"', "isolated"]
    with suppress(FileNotFoundError):
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return [*prefix, *command]
    return None


if __name__ == "__main__":
    report = watch(sys.argv[2:])
    Path(sys.argv[1]).write_text(json.dumps(report))
    sys.exit(report["status"])
