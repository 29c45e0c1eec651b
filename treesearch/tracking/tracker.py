"""Writes a search's runs to MLflow from one thread, so that no training waits for it."""

import json
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from trainables.trained import Report
from treesearch.searching.record import SearchRecord, State
from treesearch.tracking.client import open_client
from treesearch.workspace import Workspace

_PARENT_TAG = "mlflow.parentRunId"
_STATUS = {"finished": "FINISHED", "failed": "FAILED"}
# They may differ from one run of a search to the next, and a parameter cannot be changed.
_NOT_PARAMETERS = ("budget", "resources.")
# Too long for a table; the spec artifact has them.
_BULKY = ("network.sizes.", "encoders.first_trials", "structures.top")


class Run:
    """Every method returns at once, and takes effect in order."""

    def __init__(self, tracker: "Tracker", run_id: Future[str]) -> None:
        self._tracker, self._run_id = tracker, run_id

    def later(self, write: Callable[[MlflowClient, str], object]) -> None:
        self._tracker.later(lambda client: write(client, self._run_id.result()))

    def log_metrics(self, values: Mapping[str, float | None], step: int = 0) -> None:
        self.log_series({step: values})

    def log_series(self, series: Mapping[int, Mapping[str, float | None]]) -> None:
        now = round(time.time() * 1000)
        metrics = [
            Metric(key, value, now, step)
            for step, values in series.items()
            for key, value in values.items()
            if value is not None
        ]
        self.later(lambda client, run_id: client.log_batch(run_id, metrics))

    def log_curve(self, report: Report) -> None:
        """The step is the percentage of the training done, so that any curves compare."""
        curve = {
            "curve/train_loss": report.train_loss,
            "curve/val_log_loss": report.val_log_loss,
            "curve/val_accuracy": report.val_accuracy,
        }
        self.log_metrics(curve, round(100 * report.progress))

    def set_tags(self, values: Mapping[str, str]) -> None:
        tags = [RunTag(key, value) for key, value in values.items()]
        self.later(lambda client, run_id: client.log_batch(run_id, tags=tags))

    def log_text(self, text: str, name: str) -> None:
        self.later(lambda client, run_id: client.log_text(run_id, text, name))

    def end(self, outcome: str) -> None:
        self.set_tags({"outcome": outcome})
        status, now = "FAILED" if outcome == "failed" else "FINISHED", round(time.time() * 1000)
        self.later(lambda client, run_id: client.set_terminated(run_id, status, now))


class Tracker:
    """One parent run for the search, and a child for each encoder, node and finalist tree."""

    def __init__(self, record: SearchRecord, workspace: Workspace) -> None:
        self._record = record
        self._tags = {
            "search": record.name,
            "dataset": record.dataset,
            "protocol": record.protocol,
        }
        self._thread = ThreadPoolExecutor(1, "mlflow")
        self._opened = self._thread.submit(open_client, workspace)
        self._writes: list[Future[Any]] = []
        self._parent_id = self.later(self._open_parent)
        self.parent = Run(self, self._parent_id)
        self.parent.set_tags({"budget": str(record.spec["budget"])})
        self.parent.log_text(json.dumps(record.spec, indent=1), "spec.json")

    def later(self, write: Callable[[MlflowClient], Any]) -> Future[Any]:
        future = self._thread.submit(lambda: write(self._opened.result()[0]))
        self._writes.append(future)
        return future

    def child(self, kind: str, fold: str, name: str, params: Mapping[str, object]) -> Run:
        began = round(time.time() * 1000)
        title = name if fold == self._record.protocol else f"{fold} {name}"

        def create(client: MlflowClient) -> str:
            tags = {"kind": kind, "fold": fold, _PARENT_TAG: self._parent_id.result()}
            return self._create(client, title, tags, params, began)

        return Run(self, self.later(create))

    def flush(self) -> None:
        """Wait for the writes so far. One that failed is no reason to lose the search."""
        writes, self._writes = self._writes, []
        if errors := [error for write in writes if (error := write.exception())]:
            warnings.warn(f"MLflow missed {len(errors)} writes: {errors[0]}", stacklevel=1)

    def close(self, state: State) -> None:
        self.parent.later(self._end_children)
        status = _STATUS.get(state, "KILLED")
        self.parent.later(lambda client, run_id: client.set_terminated(run_id, status))
        self.flush()
        self._thread.shutdown()

    def _open_parent(self, client: MlflowClient) -> str:
        record = self._record
        if record.run_id and _is_active(client, record.run_id):
            client.update_run(record.run_id, "RUNNING")
            self._end_children(client, record.run_id)
            return record.run_id
        left_out = (*_NOT_PARAMETERS, *_BULKY)
        params = {f"spec.{k}": v for k, v in record.spec.items() if not k.startswith(left_out)}
        params |= {f"version.{name}": number for name, number in record.versions.items()}
        record.run_id = self._create(client, record.name, {"kind": "search"}, params, None)
        return record.run_id

    def _create(
        self,
        client: MlflowClient,
        name: str,
        tags: Mapping[str, str],
        params: Mapping[str, object],
        began: int | None,
    ) -> str:
        run = client.create_run(
            self._opened.result()[1], began, self._tags | dict(tags), name[:200]
        )
        run_id: str = run.info.run_id
        client.log_batch(run_id, params=[Param(k, _as_text(v)) for k, v in params.items()])
        record = self._record
        source = json.dumps({"tags": {"fingerprint": record.fingerprint}})
        dataset = Dataset(record.dataset, record.fingerprint[:12], "code", source)
        context = InputTag("mlflow.data.context", record.protocol)
        client.log_inputs(run_id, [DatasetInput(dataset, [context])])
        return run_id

    def _end_children(self, client: MlflowClient, parent_id: str) -> None:
        running = f"tags.`{_PARENT_TAG}` = '{parent_id}' and attributes.status = 'RUNNING'"
        for run in client.search_runs([self._opened.result()[1]], running):
            client.set_terminated(run.info.run_id, "KILLED")


def _is_active(client: MlflowClient, run_id: str) -> bool:
    try:
        return client.get_run(run_id).info.lifecycle_stage == "active"
    except MlflowException:
        return False


def _as_text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
