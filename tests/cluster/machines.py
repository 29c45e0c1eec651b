"""Ray nodes that stand for machines: each has its own address, processes and disk."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import requests
from servers import S3_KEYS, Server, eventually

TOKEN = secrets.token_hex(32)
PACKAGES = ("treesearch", "search_spaces", "trainables", "dashboards")
_ROOT = Path(__file__).parents[2]
# This checkout, and the one that the virtual environment was installed from.
_CHECKOUTS = {_ROOT, Path(sys.prefix).parent}
_NUMBERS = count(2)


class Machine:
    """`ray start` in mount and process namespaces. An empty tmpfs covers `site`, where the test
    keeps the laptop's files and the servers'. It is the machine's disk, and goes with it. The
    product's source is covered too, and Python looks for packages in `packages` on that disk."""

    def __init__(self, site, logs, options, prepare=()):
        number = next(_NUMBERS)
        self.ip, self._site = f"127.0.0.{number}", site
        self._environment = S3_KEYS | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(site),
            "PYTHONPATH": str(site / "packages"),
            "TMPDIR": str(site),
            "RAY_AUTH_TOKEN": TOKEN,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none",
            "RAY_health_check_period_ms": "500",
            "RAY_worker_niceness": "0",
        }
        sources = [top / name for top in _CHECKOUTS for name in PACKAGES if (top / name).is_dir()]
        covered = [site, *sources]
        ports = 20000 + 200 * number
        start = [
            *("ray", "start", "--block", "--disable-usage-stats", f"--node-ip-address={self.ip}"),
            *(f"--min-worker-port={ports}", f"--max-worker-port={ports + 199}"),
            *("--dashboard-agent-listen-port=0", f"--object-store-memory={100 * 2**20}"),
            *(option.format(ip=self.ip) for option in options),
        ]
        script = [
            *(shlex.join(["mount", "-t", "tmpfs", "disk", str(folder)]) for folder in covered),
            "cd && mkdir packages",
            "echo {} > ray_bootstrap_config.yaml",  # Or a head asks the metadata addresses.
            *prepare,
            shlex.join(start),
        ]
        namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = [*namespaces, "sh", "-ec", "\n".join(script)]
        self._server = Server(logs / f"{self.ip}.log", command, env=self._environment)

    def processes(self):
        return psutil.Process(self._server.process.pid).children(recursive=True)

    @property
    def disk(self):
        return Path(f"/proc/{self.processes()[0].pid}/root{self._site}")

    def trainers(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * ("Trainable" in "".join(process.cmdline()))
        return found

    def pause_training(self):
        """For as long as the machine lives, since Ray may replace a trainer."""

        def keep_paused():
            while self._server.process.poll() is None:
                with suppress(psutil.Error):
                    for trainer in self.trainers():
                        trainer.suspend()
                time.sleep(0.2)

        threading.Thread(target=keep_paused, daemon=True).start()

    def install_product(self):
        for name in PACKAGES:
            shutil.copytree(_ROOT / name, self.disk / "packages" / name)

    def run(self, *command, **variables):
        """Run a command on the machine, as over ssh."""
        enter = ["nsenter", f"--target={self.processes()[0].pid}", "--mount", "--pid"]
        enter += ["env", f"--chdir={self._site}"]
        return subprocess.run(
            [*enter, *map(str, command)],
            env=self._environment | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )

    def destroy(self):
        """SIGKILL for every process, and the disk is gone."""
        self._server.kill()


class Cluster:
    """A head that trains nothing, and workers with one CPU each."""

    def __init__(self, site, logs, shared):
        """Every machine sees the folder `shared`, but only the head may write to it."""
        self._site, self._logs, self._shared, self.workers = site, logs, shared, []
        options = ["--head", "--num-cpus=0", "--dashboard-host={ip}"]
        self.head = Machine(site, logs, options)
        self.address, self.url = f"{self.head.ip}:6379", f"http://{self.head.ip}:8265"

    def add_worker(self):
        prepare = [shlex.join(["mount", "--bind", "-o", "ro", *[str(self._shared)] * 2])]
        options = [f"--address={self.address}", "--num-cpus=1"]
        self.workers.append(Machine(self._site, self._logs, options, prepare))
        return self.workers[-1]

    def get(self, path):
        login = {"Authorization": f"Bearer {TOKEN}"}
        reply = requests.get(self.url + path, headers=login, timeout=30)
        reply.raise_for_status()
        return reply.json()

    def living(self):
        nodes = self.get("/api/v0/nodes")["data"]["result"]["result"]
        return {node["node_ip"] for node in nodes if node["state"] == "ALIVE"}

    def wait_for(self, *machines):
        """Until these, and no others, are the cluster's workers."""
        wanted = {machine.ip for machine in (self.head, *machines)}
        eventually(lambda: self.living() == wanted, requests.RequestException)

    def destroy(self):
        for machine in (self.head, *self.workers):
            machine.destroy()
