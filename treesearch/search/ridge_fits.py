"""Fits each fold's ridge models in a thread of the driver, while Ray and its workers start."""

import math
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

import numpy as np
import torch

from search_spaces.spec import Spec
from trainables.descriptors import Descriptors
from trainables.job import Clips, digest
from trainables.ridge import CROPS, Ridge, RidgeProblem
from treesearch.evaluation.calibration import calibrated_losses, flat_temperature
from treesearch.search.preparation import Selection, Subsets

# The exact solution takes rows² memory and rows³ time. A row is one view of one clip.
_MOST_ROWS = 4000
_DESIGN_CLIPS, _DESCRIBED_CLIPS = 500, 250
# Ridge scores lie between 0 and 1. Times this, they are about as sharp as a network's logits.
_USUAL_SCALE = 12.0
# Of the unlabelled clips given to a class, this share keeps the label: the surest ones.
_GUESSED_SHARE = 0.75
_SWITCH_SECONDS = 1e-4
# More would mostly wait for Python's lock.
_MOST_THREADS = 8


@dataclass(frozen=True, slots=True)
class RidgeFit:
    model: Ridge
    logits: np.ndarray
    """Of the validation clips, or for a refit of the test clips."""
    seconds: float


@dataclass(frozen=True, slots=True)
class Guesses:
    """For self-training: a subset with unlabelled clips in it, and a labelling of them."""

    subset: str
    target: str
    rows: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, slots=True, kw_only=True)
class RidgeFits:
    fits: dict[str, RidgeFit]
    guesses: dict[str, Guesses]
    """Both by the subset that was learned."""
    cross_fitted: tuple[np.ndarray, np.ndarray]
    """Logits of training clips, each from a fit without its subject, and their labels."""
    mirrored: bool
    """Whether learning each clip's mirror image helped."""


class RidgeFitter:
    def __init__(
        self,
        clips: Clips,
        selection: Selection,
        subsets: Sequence[Subsets],
        spec: Spec,
        fit_on_all: bool,
    ) -> None:
        self.folds: list[Future[RidgeFits]] = [Future() for _ in subsets]
        self._selection, self._subsets, self._fit_on_all = selection, subsets, fit_on_all
        self._mirrored = spec.recipe.mirror
        self._swapped, self._classes = spec.recipe.swap_people, len(selection.classes)
        cores = min(os.process_cpu_count() or 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(cores, "ridge", torch.set_num_threads, (1,))
        # No daemon: Python would abort if it exited while PyTorch was at work in one.
        threading.Thread(target=self._fit_all, args=(clips,), name="ridge").start()

    def wait(self, fold: int, seconds: float) -> None:
        """For this fold's models, and at most so long for the later folds'."""
        wait(self.folds, max(seconds, 0))
        wait([self.folds[fold]])

    def with_guesses(self, clips: Clips) -> Clips:
        """The workers get the clips once, so any guesses must be in them from the start."""
        if (clips.labels >= 0).all():
            return clips
        guesses = [own for fold in self.folds for own in fold.result().guesses.values()]
        return replace(
            clips,
            subsets=clips.subsets | {own.subset: own.rows for own in guesses},
            targets=clips.targets | {own.target: own.labels for own in guesses},
        )

    def _fit_all(self, clips: Clips) -> None:
        # Threads within one operation would wait for each other, and round by their number.
        threads, interval = torch.get_num_threads(), sys.getswitchinterval()
        torch.set_num_threads(1)
        # Each of its many small operations gives up Python's lock. At the usual 5 ms to get that
        # back, it would stand still for as long as another thread imports MLflow.
        sys.setswitchinterval(_SWITCH_SECONDS)
        for number, future in enumerate(self.folds):
            try:
                future.set_result(self._fit(clips, number))
            except BaseException as error:
                future.set_exception(error)
        self._pool.shutdown()
        torch.set_num_threads(threads)
        sys.setswitchinterval(interval)

    def _fit(self, clips: Clips, number: int) -> RidgeFits:
        _stop_at_exit()
        began, names, selection = time.monotonic(), self._subsets[number], self._selection
        keypoints, labels, groups = (
            torch.from_numpy(clips.keypoints),
            clips.labels,
            selection.groups,
        )
        descriptors, mirrored = self._design(clips, names)

        def problem_of(subset: str) -> tuple[np.ndarray, RidgeProblem]:
            _stop_at_exit()
            rows = _capped(clips.subsets[subset], labels, _MOST_ROWS)
            views = min(max(_MOST_ROWS // len(rows), 1), len(CROPS))
            return rows, self._problem(descriptors, keypoints[rows], views, mirrored)

        rows, problem = problem_of(names.train_and_val)
        scores = _USUAL_SCALE * problem.left_out(labels[rows], self._classes, _units(groups[rows]))
        sharpness = 1 / flat_temperature(scores, labels[rows])
        trained, scale = np.isin(rows, clips.subsets[names.train]), _USUAL_SCALE * sharpness
        models = {
            names.train_and_val: problem.fitted(labels[rows], self._classes, scale),
            names.train: problem.fitted(np.where(trained, labels[rows], -1), self._classes, scale),
        }
        seconds = (time.monotonic() - began) / len(models)
        if self._fit_on_all and number == len(self.folds) - 1:
            everything, problem = problem_of(names.everything)
            models[names.everything] = problem.fitted(labels[everything], self._classes, scale)
        del problem

        fits, guesses = {}, {}
        for name, model in models.items():
            _stop_at_exit()
            refit = name != names.train
            scored = clips.subsets[names.test if refit else names.val]
            fits[name] = RidgeFit(model, model.logits(keypoints, scored, self._pool.map), seconds)
            free = (selection.unlabelled_in_refit if refit else selection.unlabelled)[number]
            if len(free := np.searchsorted(selection.rows, free)):
                logits = model.logits(keypoints, free, self._pool.map)
                guesses[name] = _guesses(clips, name, free, logits)
        cross_fitted = sharpness * scores[trained], labels[rows[trained]]
        return RidgeFits(fits=fits, guesses=guesses, cross_fitted=cross_fitted, mirrored=mirrored)

    def _problem(
        self, descriptors: Descriptors, clips: torch.Tensor, views: int, mirrored: bool
    ) -> RidgeProblem:
        return RidgeProblem(descriptors, clips, views, mirrored, self._swapped, self._pool.map)

    def _design(self, clips: Clips, names: Subsets) -> tuple[Descriptors, bool]:
        """The descriptors, and whether mirror images are learned, as left-out subjects favour.

        Facing forward helps where cameras move about, and hides a heading that tells the class.
        Mirroring helps where people differ in handedness, and harms where a class names a side.
        """
        keypoints = torch.from_numpy(clips.keypoints)
        described = _capped(clips.subsets[names.pretraining], clips.labels, _DESCRIBED_CLIPS)
        rows = _capped(clips.subsets[names.train_and_val], clips.labels, _DESIGN_CLIPS)
        labels, units = clips.labels[rows], _units(self._selection.groups[rows])

        def loss(descriptors: Descriptors, mirrored: bool) -> float:
            _stop_at_exit()
            problem = self._problem(descriptors, keypoints[rows], 2, mirrored)
            scores = _USUAL_SCALE * problem.left_out(labels, self._classes, units)
            return float(calibrated_losses(scores, labels).mean())

        facings = (True, False) if clips.skeleton.dimensions == 3 else (False,)
        options = [Descriptors.fitted(clips.skeleton, keypoints[described], f) for f in facings]
        losses = [loss(descriptors, bool(self._mirrored)) for descriptors in options]
        best = options[int(np.argmin(losses))]
        if self._mirrored is not None:
            return best, self._mirrored
        return best, loss(best, mirrored=True) < min(losses)


def _stop_at_exit() -> None:
    """An interrupted search should not wait for models that it will never use."""
    if not threading.main_thread().is_alive():
        raise SystemExit


def _units(groups: np.ndarray) -> np.ndarray:
    """What is left out together. Of fewer than three subjects, single clips are."""
    return groups if len(np.unique(groups)) > 2 else np.arange(len(groups))


def _capped(rows: np.ndarray, labels: np.ndarray, most: int) -> np.ndarray:
    """About `most` rows, spread evenly, taken from the commonest classes first."""
    classes = [rows[labels[rows] == label] for label in np.unique(labels[rows])]
    sizes = np.array([len(own) for own in classes])
    caps = np.arange(1, min(int(sizes.max()), most) + 1)
    cap = max(2, (np.minimum(sizes, caps[:, None]).sum(axis=1) <= most).sum())
    kept = (own[np.arange(min(cap, len(own))) * len(own) // min(cap, len(own))] for own in classes)
    return np.sort(np.concatenate(list(kept)))


def _guesses(clips: Clips, subset: str, unlabelled: np.ndarray, logits: np.ndarray) -> Guesses:
    guessed, labels = logits.argmax(axis=1), clips.labels.copy()
    second, first = np.sort(logits, axis=1)[:, -2:].T
    surest_first = np.argsort(second - first, kind="stable")
    for label in np.unique(guessed):
        own = surest_first[guessed[surest_first] == label]
        labels[unlabelled[own[: math.ceil(_GUESSED_SHARE * len(own))]]] = label
    rows = np.union1d(clips.subsets[subset], unlabelled[labels[unlabelled] >= 0])
    target = digest(subset, rows.tolist(), labels[rows].tolist())
    return Guesses(digest(target, "subset"), target, rows, labels)
