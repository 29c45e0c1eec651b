"""Brings MLflow up to date with a search's events.

How far it has come is kept in MLflow itself, so any process can go on from there.
"""

import json
from collections.abc import Iterator

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from treesearch.tracking.client import explained, open_client
from treesearch.tracking.events import PARENT, Event, Parts, closed, read_events
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import RUN_ID, SearchFolder

# The UI hides tags that begin with `mlflow.`.
_SEARCH_TAG, _KEY_TAG = "mlflow.treesearch.search", "mlflow.treesearch.run"
_DELIVERED_TAG = "mlflow.treesearch.delivered."
_PARENT_TAG = "mlflow.parentRunId"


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
        own = f"tags.`{_SEARCH_TAG}` = '{self._record.id}' and tags.kind = 'search'"
        if parent := next(self._runs(client, own), None):
            tags = parent.data.tags
            self._run_ids[PARENT] = parent.info.run_id
            self._delivered = {part: int(tags.get(_DELIVERED_TAG + part, 0)) for part in parts}
            if any(len(parts[part]) > done for part, done in self._delivered.items()):
                for run in self._children(client):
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
                client.log_batch(run_id, tags=[RunTag(*tag) for tag in event["tags"].items()])
            case "text":
                client.log_text(run_id, event["text"], event["name"])
            case "end":
                client.set_terminated(run_id, event["status"], event["time"])
            case "end_children":
                for run in list(self._children(client, " and attributes.status = 'RUNNING'")):
                    client.set_terminated(run.info.run_id, "KILLED", event["time"])

    def _start(self, client: MlflowClient, event: Event) -> None:
        record, key = self._record, event["run"]
        if run_id := self._run_ids.get(key):
            client.update_run(run_id, "RUNNING")
        else:
            tags = {"search": record.name, "dataset": record.dataset, "protocol": record.protocol}
            tags |= event["tags"] | {_SEARCH_TAG: record.id, _KEY_TAG: key}
            tags |= {} if key == PARENT else {_PARENT_TAG: self._run_ids[PARENT]}
            run = client.create_run(self._experiment, event["time"], tags, event["name"])
            run_id = self._run_ids[key] = run.info.run_id
        try:
            client.log_batch(run_id, params=[Param(*param) for param in event["params"].items()])
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":  # They are set, and cannot change.
                raise
        source = json.dumps({"tags": {"fingerprint": record.fingerprint}})
        dataset = Dataset(record.dataset, record.fingerprint[:12], "code", source)
        context = InputTag("mlflow.data.context", record.protocol)
        client.log_inputs(run_id, [DatasetInput(dataset, [context])])

    def _children(self, client: MlflowClient, more: str = "") -> Iterator[Run]:
        return self._runs(client, f"tags.`{_PARENT_TAG}` = '{self._run_ids[PARENT]}'{more}")

    def _runs(self, client: MlflowClient, query: str) -> Iterator[Run]:
        token = None
        while page := client.search_runs([self._experiment], query, page_token=token):
            yield from page
            if not (token := page.token):
                return


def catch_up(folder: SearchFolder, record: SearchRecord) -> None:
    """Deliver what the search's driver could not, and note the run in `record`."""
    if record.state in ("queued", "running") or not any((parts := read_events(folder)).values()):
        return
    folder.workspace.tracking.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.workspace.tracking / "delivery.lock"):
        run_id = Delivery(record, folder.workspace).deliver(closed(parts, record.state))
    if not record.run_id:
        folder.files.write(folder.stored(RUN_ID), run_id.encode())
    record.run_id, record.tracking_uri = run_id, folder.workspace.shown_tracking_uri
