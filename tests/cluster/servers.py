"""PostgreSQL, an S3 server and an MLflow server, on fixed ports of a private network namespace."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import boto3
import psycopg2
import requests
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

PASSWORD = secrets.token_hex(8)
S3_KEYS = {
    "AWS_ACCESS_KEY_ID": "tester",
    "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
S3_ENDPOINT = "http://127.0.0.1:8333"
MLFLOW = "http://127.0.0.1:5000"
BUCKET = "searches"


def database_url(name):
    return f"postgresql://tester:{PASSWORD}@127.0.0.1/{name}"


def storage_uri(prefix, bucket=BUCKET):
    return f"s3://{bucket}/{prefix}?endpoint_override=127.0.0.1:8333&scheme=http&region=us-east-1"


def s3_client():
    return boto3.client(
        "s3",
        endpoint_url=S3_ENDPOINT,
        aws_access_key_id=S3_KEYS["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=S3_KEYS["AWS_SECRET_ACCESS_KEY"],
        region_name=S3_KEYS["AWS_DEFAULT_REGION"],
        config=Config(retries={"total_max_attempts": 1}),
    )


def eventually(attempt, *errors, seconds=240):
    """The first true value of `attempt`, which may raise `errors` until then."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*errors):
            if value := attempt():
                return value
        time.sleep(0.25)
    value = attempt()
    assert value, f"Still false after {seconds} s"
    return value


class Server:
    """A process group, with its output in `log`."""

    def __init__(self, log, command, **options):
        self._log, self._command, self._options = log, list(map(str, command)), options
        self.start()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, start_new_session=True, **self._options
            )

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def start_postgres(folder, logs):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(shutil.which("initdb") or debian[-1]).parent
    folder.mkdir()
    shutil.chown(folder, "nobody")  # PostgreSQL refuses to run as root.
    (folder / "password").write_text(PASSWORD)
    login = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256"]
    options = {"user": "nobody", "cwd": folder}
    create = [programs / "initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync", "data"]
    subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
    command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", "", "-F"]
    server = Server(logs / "postgres.log", command, **options)
    connection = eventually(lambda: psycopg2.connect(database_url("postgres")), psycopg2.Error)
    with closing(connection):
        connection.autocommit = True
        for name in ("mlflow", "optuna"):
            connection.cursor().execute(f"CREATE DATABASE {name}")
    return server


def start_s3(folder, logs):
    folder.mkdir()
    command = [
        *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=100MiB"),
        *(f"-filer.localSocket={folder}/filer", "-s3", f"-s3.localSocket={folder}/s3"),
    ]
    return Server(logs / "s3.log", command, env=os.environ | S3_KEYS, cwd=folder)


def make_buckets():
    client = s3_client()
    for name in (BUCKET, "mlflow"):
        eventually(lambda n=name: client.create_bucket(Bucket=n), BotoCoreError, ClientError)


def start_mlflow(logs, environment):
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--workers=1"),
        *("--artifacts-destination=s3://mlflow", "--allowed-hosts=127.0.0.1:5000"),
    ]
    own = {
        "MLFLOW_BACKEND_STORE_URI": database_url("mlflow").replace("://", "+psycopg2://"),
        "MLFLOW_S3_ENDPOINT_URL": S3_ENDPOINT,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return Server(logs / "mlflow.log", command, env=environment | S3_KEYS | own, cwd=logs)


def wait_for_mlflow():
    eventually(lambda: requests.get(f"{MLFLOW}/health", timeout=5).ok, requests.RequestException)
