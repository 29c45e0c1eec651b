"""Records a search's runs as events in its folder, and has them delivered to MLflow.

No training waits for MLflow, and what it misses, it is given later.
"""

import json
import os
import re
import secrets
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from trainables.trained import Report
from treesearch.errors import TrainingFailedError, UserError, WorkersLostError
from treesearch.tracking.database import may_be_unusable
from treesearch.tracking.events import DESCRIPTION_TAG, PARENT, Event, read_events, run_status
from treesearch.tracking.markdown import as_markdown
from treesearch.workspace.record import SearchRecord, State
from treesearch.workspace.search_folder import EVENTS, SearchFolder

# They may differ from one run of a search to the next, and a parameter cannot be changed.
_NOT_PARAMETERS = ("budget", "resources.")
# Too long for a table; the spec artifact has them.
_BULKY = ("network.sizes.", "encoders.first_trials", "structures.top", "classes")
_PAUSE_SECONDS = 1.0
# How long a finished search waits for MLflow. A server may be restarting.
_SERVER_PATIENCE_SECONDS, _DATABASE_PATIENCE_SECONDS = 120.0, 5.0
_PATHS_AND_NAMES = re.compile(r"\S*/(.*/)?\S*|(?<!\w)'.*'(?!\w)")
_ABOUT_LOSSES = (
    "The curve/ figures are the network's own while it trains. val/log_loss is measured at the "
    "end and after calibration, so it can be far lower than where curve/val_log_loss ends. "
    "A trial that was stopped early has its last loss."
)


class Run:
    """Every method returns at once, and takes effect in order."""

    def __init__(self, tracker: Tracker, key: str) -> None:
        self._tracker, self._key = tracker, key
        self.classes = tracker.classes

    def note(self, action: str, **content: Any) -> None:
        now = round(time.time() * 1000)
        self._tracker.append({"run": self._key, "action": action, "time": now} | content)

    def log_metrics(self, values: Mapping[str, float | None], step: int = 0) -> None:
        self.log_series({step: values})

    def log_series(self, series: Mapping[int, Mapping[str, float | None]]) -> None:
        metrics = [
            (key, float(value), step)
            for step, values in series.items()
            for key, value in values.items()
            if value is not None
        ]
        self.note("metrics", metrics=metrics)

    def log_curve(self, report: Report) -> None:
        """The step is the percentage of the training done, so that any curves compare."""
        curve = {
            "curve/train_loss": report.train_loss,
            "curve/val_log_loss": report.val_log_loss,
            "curve/val_accuracy": report.val_accuracy,
        }
        self.log_metrics(curve, round(100 * report.progress))

    def set_tags(self, values: Mapping[str, str]) -> None:
        self.note("tags", tags=dict(values))

    def describe(self, markdown: str) -> None:
        self.set_tags({DESCRIPTION_TAG: markdown})

    def log_text(self, text: str, name: str) -> None:
        self.note("text", text=text, name=name)

    def end(self, outcome: str) -> None:
        self.set_tags({"outcome": outcome})
        self.note("end", status="FAILED" if outcome == "failed" else "FINISHED")


class Tracker:
    """One parent run for the search, and a child for each encoder, node and finalist tree."""

    def __init__(self, record: SearchRecord, folder: SearchFolder) -> None:
        self._record, self._folder, self.classes = record, folder, record.classes
        home = folder.workspace
        # A new database is not waited for, since building it takes seconds.
        self._in_doubt = home.tracked and bool(home.tracking_server or may_be_unusable(home))
        # Each driver has a part of its own, since the last lines of another's may be lost.
        self._parts = read_events(folder)
        self._part = f"{len(self._parts):04}-{secrets.token_hex(4)}"
        self._parts[self._part] = []
        self._path = folder.path / EVENTS / f"{self._part}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._appending, self._numbers = threading.Lock(), count()
        self._unwritten = bytearray()
        self._failure: Exception | None = None
        self._tried, self._closing = threading.Event(), threading.Event()
        self._give_up = float("inf")
        self._thread = threading.Thread(target=self._deliver, name="mlflow", daemon=True)

        left_out = (*_NOT_PARAMETERS, *_BULKY)
        params = {f"spec.{k}": v for k, v in record.spec.items() if not k.startswith(left_out)}
        params |= {f"version.{name}": number for name, number in record.versions.items()}
        self.parent = self._start(PARENT, record.name, {"kind": "search"}, params)
        self.parent.note("end_children")
        self.parent.set_tags({"budget": str(record.spec["budget"]), "outcome": "running"})
        self.parent.describe("The search is under way.")
        self.parent.log_text(json.dumps(record.spec, indent=1), "spec.json")
        if home.tracked:
            self._thread.start()

    def check_server(self) -> None:
        """Raise if MLflow cannot take the first events."""
        if self._in_doubt:
            self._tried.wait()
            if self._failure:
                raise UserError(str(self._failure))

    def child(self, kind: str, fold: str | None, name: str, params: Mapping[str, object]) -> Run:
        """Without a `fold`, the run belongs to the whole protocol."""
        fold = fold or self._record.protocol
        title = name if fold == self._record.protocol else f"{fold} {name}"
        key = f"{self._part}/{next(self._numbers)}"
        tags = {"kind": kind, "fold": fold}
        tags |= {DESCRIPTION_TAG: _ABOUT_LOSSES} if "steps" in params else {}
        return self._start(key, f"{self._record.name}: {title}", tags, params)

    def append(self, event: Event) -> None:
        with self._appending:
            self._parts[self._part].append(event)
            self._unwritten += f"{json.dumps(event)}\n".encode()
            # What a full disk refuses goes with the next event, so that the file has no gap.
            with suppress(OSError), self._path.open("ab", buffering=0) as file:
                del self._unwritten[: file.write(self._unwritten)]

    def close(self, state: State) -> None:
        """End the runs, and wait for MLflow to have everything, or for a while if it is down.

        The exception that the caller is handling is given as the reason for a failure.
        """
        served = self._folder.workspace.tracking_server
        patience = _SERVER_PATIENCE_SECONDS if served else _DATABASE_PATIENCE_SECONDS
        try:
            if state != "finished":
                self.parent.describe(as_markdown(_ending(state, sys.exception())))
            self.parent.set_tags({"outcome": state})
            self.parent.note("supersede", part=self._part)
            self.parent.note("end_children")
            self.parent.note("end", status=run_status(state))
        finally:
            self._give_up = time.monotonic() + (patience if state == "finished" else 0)
            self._closing.set()
            if self._thread.ident:
                self._thread.join()
        if self._failure and (self._record.run_id or state == "finished"):
            print(
                f"{self._failure} The runs that it lacks are kept, and go to it with the next "
                "`treesearch ui`, `promote` or `search` of this name.",
                file=sys.stderr,
            )

    def _start(
        self, key: str, name: str, tags: Mapping[str, str], params: Mapping[str, object]
    ) -> Run:
        run, texts = Run(self, key), {name: _as_text(value) for name, value in params.items()}
        run.note("start", name=name[:200], tags=tags, params=texts)
        return run

    def _deliver(self) -> None:
        # Imported in this thread, so that Ray starts meanwhile.
        from treesearch.tracking.delivery import Delivery

        delivery = Delivery(self._record, self._folder.workspace)
        while True:
            last = self._closing.is_set()
            try:
                self._record.run_id, self._failure = delivery.deliver(self._parts), None
            except Exception as error:
                self._failure = error
            self._tried.set()
            if last and (not self._failure or time.monotonic() > self._give_up):
                return
            if last:
                time.sleep(_PAUSE_SECONDS)
            self._closing.wait(_PAUSE_SECONDS)


def _ending(state: State, error: BaseException | None) -> str:
    """Only our own messages are known to hold no user's data, without paths and quoted names."""
    if state != "failed" or error is None:
        return "The search was stopped. Its command resumes it."
    if isinstance(error, UserError | WorkersLostError | TrainingFailedError):
        reason = _PATHS_AND_NAMES.sub("…", str(error))[:2000]
    elif isinstance(error, OSError) and error.errno:
        reason = f"{os.strerror(error.errno)}."
    else:
        reason = f"{type(error).__name__}. The terminal or the job's log has the details."
    return f"The search failed: {reason}"


def _as_text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
