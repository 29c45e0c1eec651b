"""Reading many files on all cores, in order and in level memory."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice

_SECONDS_ALONE = 1.0
_SECONDS_PER_BATCH = 0.05
_MOST_WORKERS = 32


def map_in_order[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Iterable[Job]
) -> Iterator[Outcome]:
    """Like `map`. What is left after a second of work goes to worker processes."""
    remaining = iter(jobs)
    workers = _worker_count()
    done, spent = 0, 0.0
    for job in remaining:
        start = time.perf_counter()
        result = work(job)
        done, spent = done + 1, spent + time.perf_counter() - start
        yield result
        if workers > 1 and spent > _SECONDS_ALONE:
            batch_size = max(1, int(done * _SECONDS_PER_BATCH / spent))
            yield from _in_workers(work, remaining, workers, batch_size)


def _in_workers[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Iterator[Job], workers: int, batch_size: int
) -> Iterator[Outcome]:
    # Forked workers do not import the caller's script again, so it needs no main guard.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(workers, context, initializer=_follow_parent)
    pending: deque[Future[list[Outcome]]] = deque()
    try:
        while batch := list(islice(jobs, batch_size)):
            pending.append(pool.submit(_work_through, work, batch))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _work_through[Job, Outcome](work: Callable[[Job], Outcome], batch: list[Job]) -> list[Outcome]:
    return [work(job) for job in batch]


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it ends, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _worker_count() -> int:
    if multiprocessing.current_process().daemon:
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)
