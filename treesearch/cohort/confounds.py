"""What tells the groups apart without any movement: covariates, body size and clip length."""

import re
import warnings
from collections.abc import Collection, Sequence

import numpy as np

from treesearch.cohort.participants import RESERVED, Cohort
from treesearch.errors import UserError
from treesearch.search.taxonomy import NO_ANSWER, find_name

_NUMBER = re.compile(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?")
# Passing over one of these, because it is typed as "7y 6m", would flatter the model.
_USUAL_CONFOUND = re.compile(r"(?<![a-z])(age|height|weight|\w*iq)(?![a-z])")
_UNKNOWN = (*NO_ANSWER, "?", "nan", "none", "unknown")
_MOST_CATEGORIES = 12


def covariates(
    cohort: Cohort, wanted: Sequence[str] | None, nodes: Collection[str]
) -> dict[str, np.ndarray]:
    """(participants, columns) for each covariate, NaN where a value is not known.

    Unless it is asked for, text that differs for most people is a remark or an id.
    """
    names = [name for name in cohort.dataset.columns if name not in RESERVED]
    if wanted is not None:
        names = [names[find_name(n, names, "study.covariates", "column")] for n in wanted]
    found = {}
    for name in names:
        cells = [cell.casefold() for cell in cohort.column(name)]
        known = [cell for cell in cells if cell not in _UNKNOWN]
        if len(set(cells)) == 1 or not known or (wanted is None and name in nodes):
            continue
        stray = [cell for cell in known if not _NUMBER.fullmatch(cell)]
        if not stray:
            numbers = [np.nan if c in _UNKNOWN else float(c.replace(",", ".")) for c in cells]
            values = np.array(numbers)[:, None]
        elif len(categories := sorted(set(known))) <= min(
            _MOST_CATEGORIES, len(cohort.labels) / 2
        ):
            values = (np.array(cells)[:, None] == categories).astype(float)
        elif wanted is not None or len(stray) < len(known) / 2 or _USUAL_CONFOUND.search(name):
            raise UserError(
                f"The column {name!r} holds {stray[0]!r}. A covariate is all numbers, or a few "
                "categories. Correct it, or list the other columns in study.covariates."
            )
        else:
            continue
        found[name] = participant_means(cohort, values)
    return found


def participant_means(cohort: Cohort, values: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        people = range(len(cohort.labels))
        return np.stack([np.nanmean(values[cohort.participant_of == p], axis=0) for p in people])


def filled(values: np.ndarray, train: np.ndarray) -> np.ndarray:
    """With the training participants' mean where a value is not known."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.where(np.isnan(values), np.nan_to_num(np.nanmean(values[train], axis=0)), values)
