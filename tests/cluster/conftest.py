import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import servers
from commands import user_environment
from laptop import Laptop
from machines import Cluster


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def site():
    """Holds the laptop's and the servers' files. No machine of a cluster sees it."""
    if os.geteuid() or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests need root and a network of their own: run `make test-cluster`.")
    with tempfile.TemporaryDirectory(prefix="ts-", dir="/tmp", ignore_cleanup_errors=True) as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def new_cluster(site, logs, shared):
    with ExitStack() as stack:

        def start():
            cluster = Cluster(site, logs, shared)
            stack.callback(cluster.destroy)
            for _ in range(2):
                cluster.add_worker()
            return cluster

        yield start


@pytest.fixture(scope="session")
def mlflow_server(site, logs):
    """Starts the other servers too."""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        for name, value in servers.S3_KEYS.items():
            patch.setenv(name, value)
        stack.callback(servers.start_s3(site / "s3", logs).kill)
        stack.callback(servers.start_postgres(site / "postgres", logs).kill)
        server = servers.start_mlflow(logs, user_environment(site))
        stack.callback(server.kill)
        servers.make_buckets()
        yield server


@pytest.fixture(scope="session")
def laptop(site, mlflow_server):
    return Laptop(site / "laptop")
