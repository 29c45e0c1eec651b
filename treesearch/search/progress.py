"""Shows the stage, the time left and the best so far, and keeps the record current."""

import threading
from collections.abc import Callable

from rich.console import Console
from rich.live import Live
from rich.text import Text

from dashboards.durations import duration
from treesearch.search.budget import Clock

_SAVE_TICKS = 3


class Progress:
    """A live line on a terminal; elsewhere a line whenever something changes. On stderr."""

    def __init__(self, clock: Clock, budget: float, save: Callable[[str], None]) -> None:
        self._clock, self._budget, self._save = clock, budget, save
        self._stage, self._best = "starting", ""
        self._console = Console(stderr=True, soft_wrap=True)
        self._live = Live(
            console=self._console, transient=True, auto_refresh=False, redirect_stdout=False
        )
        self._stopped = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Progress:
        if self._console.is_terminal:
            self._live.start()
        self._ticker.start()
        self._show()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._ticker.join()
        self._live.stop()

    def stage(self, name: str, *, new_fold: bool = False) -> None:
        self._stage, self._best = name, "" if new_fold else self._best
        self._show()

    def best(self, what: str, accuracy: float, log_loss: float) -> None:
        best = f"best {what} on validation {accuracy:.1%}, log-loss {log_loss:.3f}"
        if best != self._best:
            self._best = best
            self._show()

    def _line(self) -> str:
        left = f"{duration(self._budget - self._clock.used)} left"
        return " | ".join(filter(None, (self._stage, left, self._best)))

    def _show(self) -> None:
        self._save(self._line())
        if not self._console.is_terminal:
            self._console.print(Text(self._line()))

    def _tick(self) -> None:
        ticks = 0
        while not self._stopped.wait(1):
            if self._console.is_terminal:
                self._live.update(Text(self._line()), refresh=True)
            if (ticks := ticks + 1) % _SAVE_TICKS == 0:
                self._save(self._line())
