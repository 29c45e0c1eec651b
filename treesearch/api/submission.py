"""Runs a search as a Ray Job. The request and the dataset travel through the storage."""

import json
import logging
import os
import secrets
import shlex
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from search_spaces.loader import Overrides
from search_spaces.spec import Spec
from treesearch.api.searches import run
from treesearch.api.tasks import task_type
from treesearch.data.sharing import publish
from treesearch.errors import UserError
from treesearch.search.budget import Clock
from treesearch.search.search_request import SearchRequest, carried_on
from treesearch.workspace import Where, Workspace
from treesearch.workspace.config import variable
from treesearch.workspace.environment import variables
from treesearch.workspace.search_folder import SearchFolder

_POLL_SECONDS = 1.0
_PATIENCE_SECONDS = 30.0
_ERROR = "Error: "
_ADDRESS_VARIABLES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
_MLFLOW_LOGIN = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


def submit(
    spec: str | Path = "auto",
    *,
    data: str,
    name: str | None = None,
    budget: str | None = None,
    overrides: Overrides = (),
    address: str | None = None,
    storage: str | None = None,
    tracking_uri: str | None = None,
    detach: bool = False,
    workspace: Where = None,
) -> dict[str, Any]:
    """Send `search` to the cluster's job server, and follow its log unless `detach`."""
    flags = {"storage": storage, "tracking_uri": tracking_uri}
    request = SearchRequest.of(spec, data, name, budget, overrides, workspace, address, **flags)
    folder, home = request.folder, request.folder.workspace
    if not (home.address and home.storage):
        raise UserError(
            "submit needs --address, such as http://head:8265, and --storage, a shared path or an "
            "s3:// URI. The workspace's config.yaml can hold both."
        )
    task, record = request.checked(task_type(request.spec.task))
    client = job_client(home.address)
    with folder.driven():
        if folder.exists():
            record = carried_on(folder.read(), record, task.facts.folds)
        publish(task.dataset, home)
        request.remember()
        if record.state == "finished":
            return _outcome(folder, None)
        job_id = f"treesearch-{folder.name}-{secrets.token_hex(3)}"
        _store_request(request, job_id)
        home.remember("job", folder.name, address=home.address)
        record.state = "queued"
        folder.write(record)
    _send(client, home, job_id, folder.name)
    print(f"Submitted as the Ray Job {job_id}.", file=sys.stderr)
    if detach:
        return folder.observe().facts() | {"job_id": job_id}
    return followed(client, job_id, folder)


def followed(client: Any, job_id: str, folder: SearchFolder) -> dict[str, Any]:
    """Print the job's log, and describe the search once the job ends or the user leaves."""
    if not _follow(client, job_id, folder):
        return folder.observe().facts() | {"job_id": job_id}
    return _outcome(folder, job_id)


def run_submitted(name: str, job_id: str) -> dict[str, Any]:
    """The job's side. Its variables name the storage, and its workspace is a temporary one."""
    clock = Clock()
    with tempfile.TemporaryDirectory(prefix="ts-job-", ignore_cleanup_errors=True) as scratch:
        found = Workspace.locate(scratch, address="auto")
        home = found if found.tracking_server else found.untracked()
        folder = SearchFolder(home, name)
        if not (data := folder.files.read(folder.stored(f"requests/{job_id}.json"))):
            raise UserError(
                f"The cluster's head does not see {folder.files.name}. Give --storage a shared "
                "path or an s3:// URI that every machine may use."
            )
        asked = json.loads(data)
        for section, key in _named_files(asked["spec"]):
            stored, section[key] = f"requests/{section[key]}", str(Path(scratch) / section[key])
            folder.files.download(folder.stored(stored), Path(section[key]))
        return run(
            SearchRequest(Spec.model_validate(asked["spec"]), asked["data"], folder, {}), clock
        )


def _store_request(request: SearchRequest, job_id: str) -> None:
    folder, spec = request.folder, request.spec.model_dump(mode="json")
    for section, key in _named_files(spec):
        file = Path(section[key]).expanduser()
        section[key] = f"{job_id}-{key}{file.suffix}"
        folder.files.upload(file, folder.stored(f"requests/{section[key]}"))
    asked = json.dumps({"data": request.data, "spec": spec})
    folder.files.write(folder.stored(f"requests/{job_id}.json"), asked.encode())


def _named_files(spec: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """Where a spec names a file, which must then travel with it."""
    places = ((spec, "attributes"), (spec["network"], "checkpoint"))
    return [(section, key) for section, key in places if section.get(key)]


def job_client(address: str) -> Any:
    from ray.job_submission import JobSubmissionClient

    from treesearch.cluster.connection import TOKEN_ADVICE, check_listening

    for chatty in ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    if address != "auto":
        check_listening(address, "http://head:8265")
    try:
        # Ray would let these variables win over the address that the user gave.
        with variables({} if address == "auto" else dict.fromkeys(_ADDRESS_VARIABLES, "")):
            client = JobSubmissionClient(address)
        client.list_jobs()
    except Exception as error:
        advice = TOKEN_ADVICE if "auth" in repr(error).lower() else "Give http://HEAD:8265."
        raise UserError(f"Ray at {address} takes no jobs: {error} {advice}") from error
    return client


def _send(client: Any, home: Workspace, job_id: str, name: str) -> None:
    from treesearch.cluster.connection import product_environment

    served = home.tracking_uri.startswith(("http://", "https://"))
    places = {
        "storage": home.storage,
        "tracking_uri": home.tracking_uri if served else None,
        "experiment": home.experiment,
        "optuna_url": home.optuna_url,
    }
    settings = {variable(key): value or "" for key, value in places.items()}
    if served:
        settings |= {name: os.environ[name] for name in _MLFLOW_LOGIN if name in os.environ}
    command = shlex.join(["python", "-m", "treesearch", "run-submitted", name, job_id])
    # Ray ends a stopped job after 3 seconds, which is too soon for the search to save.
    with product_environment(settings | {"RAY_JOB_STOP_WAIT_TIME_S": "60"}) as code:
        client.submit_job(entrypoint=command, submission_id=job_id, runtime_env=code)


def _follow(client: Any, job_id: str, folder: SearchFolder) -> bool:
    """Print the job's log until it ends. False if the user has stopped following."""
    log, heard = "", time.monotonic()
    later = f"See it with `treesearch follow {folder.name}`."
    try:
        while True:
            try:
                info, text = client.get_job_info(job_id), client.get_job_logs(job_id)
            except (OSError, RuntimeError) as error:
                if time.monotonic() - heard > _PATIENCE_SECONDS:
                    raise UserError(
                        f"The cluster no longer answers. {later} If it has stopped, the same "
                        "command resumes it."
                    ) from error
            else:
                print(text[len(log) :], end="", file=sys.stderr, flush=True)
                log, heard = text, time.monotonic()
                if info.status.is_terminal():
                    break
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        print(f"\nThe search goes on without this terminal. {later}", file=sys.stderr)
        return False
    if info.status == "SUCCEEDED":
        return True
    if (record := folder.read()).state == "queued":
        record.state = "failed"
        folder.write(record)
    cause = log.rpartition(f"\n{_ERROR}")[2].strip() if f"\n{_ERROR}" in log else info.message
    raise UserError(f"The job {job_id} has ended early. {cause}")


def _outcome(folder: SearchFolder, job_id: str | None) -> dict[str, Any]:
    from treesearch.api.searches import status
    from treesearch.tracking.delivery import catch_up

    catch_up(folder, folder.observe())
    return status(folder.name, workspace=folder.workspace) | {"job_id": job_id}
