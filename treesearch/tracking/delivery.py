"""Brings MLflow up to date with a search's events.

How far it has come is kept in MLflow itself, so any process can go on from there.
"""

import json

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from treesearch.tracking.client import explained, open_client
from treesearch.tracking.events import (
    DESCRIPTION_TAG,
    PARENT,
    PARENT_TAG,
    Event,
    Parts,
    closed,
    read_events,
)
from treesearch.tracking.search_runs import SEARCH_TAG, children, find_run, is_deleted, revived
from treesearch.tracking.views import search_links, search_views
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import RUN_ID, SearchFolder

# The UI hides tags that begin with `mlflow.`.
_KEY_TAG, _DELIVERED_TAG = "mlflow.treesearch.run", "mlflow.treesearch.delivered."


class Delivery:
    def __init__(self, record: SearchRecord, workspace: Workspace) -> None:
        self._record, self._workspace = record, workspace
        self._client: MlflowClient | None = None
        self._experiment = ""
        self._run_ids: dict[str, str] = {}
        self._delivered: dict[str, int] = {}

    def deliver(self, parts: Parts) -> str:
        """Send the events that MLflow lacks, and return the search's run id."""
        with explained(self._workspace):
            # After a failure, only MLflow knows what it has.
            client, self._client = self._client or self._open(parts), None
            for part, events in parts.items():
                done = self._delivered.get(part, 0)
                if new := events[done:]:
                    for event in new:
                        self._send(client, event)
                    self._delivered[part] = done + len(new)
                    client.set_tag(self._run_ids[PARENT], _DELIVERED_TAG + part, done + len(new))
            self._client = client
        return self._run_ids[PARENT]

    def _open(self, parts: Parts) -> MlflowClient:
        client, self._experiment = open_client(self._workspace)
        self._run_ids, self._delivered = {}, {}
        parent = find_run(client, self._experiment, self._record)
        if parent and revived(client, parent):
            tags, self._experiment = parent.data.tags, parent.info.experiment_id
            self._run_ids[PARENT] = parent.info.run_id
            self._delivered = {part: int(tags.get(_DELIVERED_TAG + part, 0)) for part in parts}
            if any(len(parts[part]) > done for part, done in self._delivered.items()):
                for run in children(client, self._experiment, parent.info.run_id):
                    self._run_ids[run.data.tags.get(_KEY_TAG, "")] = run.info.run_id
        return client

    def _send(self, client: MlflowClient, event: Event) -> None:
        """Sending an event twice changes nothing."""
        if event["action"] == "start":
            self._start(client, event)
            return
        if not (run_id := self._run_ids.get(event["run"])):
            return  # The user has deleted the run.
        match event["action"]:
            case "metrics":
                metrics = [Metric(k, v, event["time"], step) for k, v, step in event["metrics"]]
                client.log_batch(run_id, metrics)
            case "tags":
                tags = dict(event["tags"])
                if event["run"] == PARENT and DESCRIPTION_TAG in tags:
                    links = search_links(self._record, self._experiment, run_id)
                    # The UI folds all but the first lines.
                    tags[DESCRIPTION_TAG] = f"{links}\n\n{tags[DESCRIPTION_TAG]}"
                client.log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()])
            case "text":
                client.log_text(run_id, event["text"], event["name"])
            case "end":
                client.set_terminated(run_id, event["status"], event["time"])
            case "end_children":
                running = "attributes.status = 'RUNNING'"
                for run in children(client, self._experiment, run_id, running):
                    client.set_terminated(run.info.run_id, "KILLED", event["time"])
            case "supersede":
                self._supersede(client, event["part"])

    def _start(self, client: MlflowClient, event: Event) -> None:
        record, key = self._record, event["run"]
        if run_id := self._run_ids.get(key):
            client.update_run(run_id, "RUNNING")
        else:
            tags = {"search": record.name, "dataset": record.dataset, "protocol": record.protocol}
            tags |= event["tags"] | {SEARCH_TAG: record.id, _KEY_TAG: key}
            tags |= {} if key == PARENT else {PARENT_TAG: self._run_ids[PARENT]}
            run = client.create_run(self._experiment, event["time"], tags, event["name"])
            run_id = self._run_ids[key] = run.info.run_id
        if key == PARENT:
            for view in search_views(record, run_id).items():
                client.set_experiment_tag(self._experiment, *view)
        try:
            client.log_batch(run_id, params=[Param(*param) for param in event["params"].items()])
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":  # They are set, and cannot change.
                raise
        source = json.dumps({"tags": {"fingerprint": record.fingerprint}})
        dataset = Dataset(record.dataset, record.fingerprint[:12], "code", source)
        context = InputTag("mlflow.data.context", record.protocol)
        client.log_inputs(run_id, [DatasetInput(dataset, [context])])

    def _supersede(self, client: MlflowClient, part: str) -> None:
        """Of the trees that several drivers chose for one fold, only the last stays chosen."""
        trees = children(client, self._experiment, self._run_ids[PARENT], "tags.kind = 'tree'")
        parts = {tree.info.run_id: tree.data.tags[_KEY_TAG].partition("/")[0] for tree in trees}
        redone = {tree.data.tags["fold"] for tree in trees if parts[tree.info.run_id] == part}
        for tree in trees:
            tags = tree.data.tags
            stands = parts[tree.info.run_id] >= part or tags["fold"] not in redone
            if not stands and tags.get("outcome") != "superseded":
                name = f"{tree.info.run_name.removesuffix(' (chosen)')} (superseded)"
                changes = {"mlflow.runName": name, "outcome": "superseded", "chosen": "false"}
                client.log_batch(tree.info.run_id, tags=[RunTag(*c) for c in changes.items()])


def catch_up(folder: SearchFolder, record: SearchRecord) -> None:
    """Deliver what the search's driver could not, and note the run in `record`.

    A search that was deleted in the UI comes back, since the user has asked for it by name.
    """
    if record.state in ("queued", "running") or not any((parts := read_events(folder)).values()):
        return
    folder.workspace.tracking.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.workspace.tracking / "delivery.lock"):
        run_id = Delivery(record, folder.workspace).deliver(closed(parts, record.state))
    if not record.run_id:
        folder.files.write(folder.stored(RUN_ID), run_id.encode())
    record.run_id, record.tracking_uri = run_id, folder.workspace.shown_tracking_uri


def catch_up_unless_deleted(folder: SearchFolder, client: MlflowClient, experiment: str) -> None:
    record = folder.observe()
    with explained(folder.workspace):
        run = find_run(client, experiment, record)
    if not (run and is_deleted(run)):
        catch_up(folder, record)
