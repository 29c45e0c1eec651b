"""A Ray head with the real autoscaler, whose machines are processes on this one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from commands import free_port
from ray.autoscaler._private.fake_multi_node import node_provider

from treesearch.cluster.embedded import head_variables

IDLE_SECONDS = 3
STORE_BYTES = 80 * 2**20
STAGES = ("setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")


@contextmanager
def autoscaled_cluster(head_cpus, machine, most):
    """Yields its address and the variables for a driver. Ray's `AutoscalingCluster` would end
    every Ray on this machine, and lacks its config in the wheel."""
    port, head_id = free_port(), node_provider.FAKE_HEAD_NODE_ID
    address = f"127.0.0.1:{port}"
    kinds = {
        node_provider.FAKE_HEAD_NODE_TYPE: ({"CPU": head_cpus}, 0),
        "machine": (machine | {"object_store_memory": STORE_BYTES}, most),
    }
    config = {
        "cluster_name": "fake",
        "max_workers": most,
        "idle_timeout_minutes": IDLE_SECONDS / 60,
        "head_node_type": node_provider.FAKE_HEAD_NODE_TYPE,
        "available_node_types": {
            name: {"resources": resources, "node_config": {}, "max_workers": count}
            for name, (resources, count) in kinds.items()
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{stage}_commands": [] for stage in STAGES},
        "provider": {
            "type": "external",
            "module": f"{node_provider.__name__}.FakeMultiNodeProvider",
            "gcs_address": address,
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
    }
    with tempfile.TemporaryDirectory(prefix="ts-", dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "cloud.json").write_text(json.dumps(config))
        shared = head_variables(Path(home)) | {"RAY_USAGE_STATS_REPORT_URL": "none"}
        own = {
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_CLOUD_INSTANCE_ID": head_id,
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_worker_niceness": "0",
            "RAY_worker_register_timeout_seconds": "600",
            "RAY_agent_register_timeout_ms": "600000",
        }
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
        command += [f"--port={port}", f"--num-cpus={head_cpus}", f"--temp-dir={home}"]
        command += [f"--autoscaling-config={home}/cloud.json", "--include-dashboard=false"]
        command += [
            f"--object-store-memory={STORE_BYTES}",
            f"--ray-client-server-port={free_port()}",
        ]
        command += [
            "--dashboard-agent-listen-port=0",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ]
        with Path(home, "head.log").open("w") as log:
            head = psutil.Popen(
                command, env=os.environ | shared | own, stdout=log, stderr=subprocess.STDOUT
            )
        try:
            while not Path(home, "ray_current_cluster").exists():
                assert head.poll() is None, Path(home, "head.log").read_text()
                time.sleep(0.2)
            yield address, shared
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (head, *head.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            head.wait()
