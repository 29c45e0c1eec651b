"""What may predict the outcome without any movement: covariates such as age, sex and site, and
body size, clip length and pose quality."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from search_spaces.spec import CohortSection
from treesearch.cohort import columns
from treesearch.cohort.columns import RESERVED, confound_kind, participant_means
from treesearch.cohort.participants import Cohort
from treesearch.cohort.windowing import BODY_SIZE, POSE_QUALITY, Windows
from treesearch.errors import UserError
from treesearch.search.taxonomy import find_name

_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}


@dataclass(frozen=True, slots=True)
class Confound:
    name: str
    headings: Sequence[str]
    """What each column of `values` is: a quantity, or a category that it marks with 1."""
    values: np.ndarray
    """(participants, headings), NaN where a value is not known."""
    categorical: bool = False

    def standardized(self, train: np.ndarray) -> np.ndarray:
        """By the participants in `train`, whose mean also stands in for unknown values."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            center, spread = np.nanmean(self.values[train], 0), np.nanstd(self.values[train], 0)
        return np.nan_to_num((self.values - center) / np.where(spread > 1e-9, spread, np.inf))


def covariates(cohort: Cohort, spec: CohortSection) -> list[Confound]:
    """The columns that `study.covariates` lists, or else those that are known to be confounds.

    Any other column may be a measure of the outcome, such as a severity score.
    """
    names = _other_columns(cohort, spec)
    if spec.covariates is None:
        names = [name for name in names if confound_kind(name)]
    else:
        names = [names[find_name(n, names, "study.covariates", "column")] for n in spec.covariates]
    return [found for name in dict.fromkeys(names) if (found := _covariate(cohort, name))]


def unused_columns(cohort: Cohort, spec: CohortSection, used: Collection[str]) -> list[str]:
    """Those that vary, and are neither a node nor a confound."""
    names = _other_columns(cohort, spec)
    return [name for name in names if name not in used and len(set(cohort.column(name))) > 1]


def measured_confounds(cohort: Cohort, windows: Windows) -> list[Confound]:
    people, seconds = cohort.participant_of, cohort.dataset.frames[cohort.rows] / cohort.fps
    lengths = np.c_[np.bincount(people, seconds), participant_means(people, seconds)]
    return [
        Confound("body size", BODY_SIZE, participant_means(people, windows.body_size)),
        Confound("clip length", ("seconds in all", "seconds a clip"), lengths),
        Confound("pose quality", POSE_QUALITY, participant_means(people, windows.pose_quality)),
    ]


def _other_columns(cohort: Cohort, spec: CohortSection) -> list[str]:
    names = list(cohort.dataset.columns)
    if spec.outcome:
        offered = [*names, "label"]
        outcome = offered[find_name(spec.outcome, offered, "study.outcome")]
        names = [name for name in names if name != outcome]
    return [name for name in names if name not in RESERVED]


def _covariate(cohort: Cohort, name: str) -> Confound | None:
    """None if it is the same for everyone."""
    cells, kind = columns.in_one_case(cohort.column(name)), confound_kind(name)
    if kind == "sex":
        cells = [_SEXES.get(cell.casefold(), cell) for cell in cells]
    categories = sorted(set(filter(columns.is_known, cells)))
    if len(categories) < 2:
        return None
    stray = columns.not_numbers(cells)
    if not stray and kind not in ("sex", "site"):
        values = columns.numbers(cells)[:, None]
        return Confound(name, (name,), participant_means(cohort.participant_of, values))
    # One mistyped number must not turn a quantity into categories.
    mistyped = kind not in ("sex", "site") and len(set(stray)) < len(categories) / 2
    if mistyped or len(categories) > len(cohort.groups) / 2:
        raise UserError(
            f"The column {name!r} holds {(stray or categories)[0]!r}. A covariate is all numbers, "
            "or a few categories. Correct it, or list the other columns in study.covariates."
        )
    marks = (np.array(cells)[:, None] == categories).astype(float)
    marks[~marks.any(axis=1)] = np.nan
    return Confound(name, categories, participant_means(cohort.participant_of, marks), True)
