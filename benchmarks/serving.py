"""`mlflow models serve` on this machine alone, as a function of clips."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from treesearch.workspace.environment import keep_libraries_private

_DIRECT = build_opener(ProxyHandler({}))


@dataclass(frozen=True, slots=True)
class Server:
    process: psutil.Popen
    url: str

    def wait(self) -> None:
        while self.process.poll() is None:
            with suppress(OSError), _DIRECT.open(f"{self.url}/ping"):
                return
            time.sleep(0.2)
        raise ChildProcessError("`mlflow models serve` ended before it answered.")

    def post(self, body: bytes) -> list[dict[str, object]]:
        request = Request(f"{self.url}/invocations", body, {"Content-Type": "application/json"})
        with _DIRECT.open(request) as answer:
            return json.load(answer)["predictions"]


@contextmanager
def served(package: Path) -> Iterator[Server]:
    """The server is still starting: several can start at once."""
    keep_libraries_private()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["-m", str(package), "-h", "127.0.0.1", "-p", str(port), "--env-manager", "local"]
    paths = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(Path(__file__).parent.parent),
    }
    process = psutil.Popen(
        [sys.executable, "-m", "mlflow", "models", "serve", *options],
        env=os.environ | paths,
        cwd=package.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield Server(process, f"http://127.0.0.1:{port}")
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                member.kill()
