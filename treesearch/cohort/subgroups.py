"""Who took part, and how the model did in each kind of participant.

No count or mean is of fewer than `FEWEST_SHOWN` people, nor can one be had by subtraction.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from treesearch.cohort.columns import confound_kind
from treesearch.cohort.confounds import Confound
from treesearch.cohort.endpoints import Endpoint, Judgements
from treesearch.workspace.cohort_result import FEWEST_SHOWN, Subgroup

_WITHHELD = "too few to show"


def characteristics(
    confounds: Sequence[Confound], endpoint: Endpoint, kept: np.ndarray
) -> list[list[str]]:
    """A table of the `kept` participants by class, under a row of headings: counts of
    categories, and means (standard deviations) of quantities."""
    labels = endpoint.labels[kept]
    classes = {name: labels == n for n, name in enumerate(endpoint.classes) if n in labels}
    if min(map(np.sum, classes.values())) < FEWEST_SHOWN:
        return []
    rows = [["", *classes], ["Participants", *(str(own.sum()) for own in classes.values())]]
    for confound in confounds:
        if not confound.categorical:
            rows += [
                [heading, *(_mean(values[own]) for own in classes.values())]
                for heading, values in zip(confound.headings, confound.values[kept].T, strict=True)
                if not np.isnan(values).all()
            ]
        elif levels := _levels(confound, kept, labels):
            rows += [
                [f"{confound.name}: {level}", *(_count(members[own]) for own in classes.values())]
                for level, members in levels.items()
            ]
        else:
            rows.append([confound.name, *[_WITHHELD] * len(classes)])
    return rows


def subgroups(
    confounds: Sequence[Confound],
    endpoint: Endpoint,
    judged: Judgements,
    groups: np.ndarray,
    kept: np.ndarray,
) -> Iterator[Subgroup]:
    """By each categorical covariate, such as sex and site, and by age."""
    for confound in confounds:
        if confound.categorical or confound_kind(confound.name) == "age":
            for level, members in _levels(confound, kept, endpoint.labels[kept]).items():
                rows = np.flatnonzero(kept)[members]
                yield Subgroup(
                    variable=confound.name,
                    level=level,
                    participants=len(rows),
                    figures=endpoint.where(rows).figures(judged.where(rows), groups[rows]),
                )


def _levels(confound: Confound, kept: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Who is in each category, or on each side of the median. The smallest levels are merged
    until each has none or enough of every class; nothing is left if that takes them all."""
    values = confound.values[kept]
    known = ~np.isnan(values[:, 0])
    if not known.any():
        return {}
    if confound.categorical:
        likeliest = np.nan_to_num(values).argmax(axis=1)
        levels = {name: known & (likeliest == n) for n, name in enumerate(confound.headings)}
    else:
        cut = float(f"{np.nanmedian(values):.2g}")
        levels = {f"under {cut:g}": values[:, 0] < cut, f"{cut:g} and over": values[:, 0] >= cut}
    levels = {name: members for name, members in levels.items() if members.any()}

    def hides(members: np.ndarray) -> bool:
        return bool((np.unique(labels[members], return_counts=True)[1] >= FEWEST_SHOWN).all())

    shown = {name: members for name, members in levels.items() if hides(members)}
    while shown and not hides(rest := ~np.any(list(shown.values()), axis=0)):
        del shown[min(shown, key=lambda name: shown[name].sum())]
    return shown | {"the rest": rest} if shown and rest.any() else shown


def _count(members: np.ndarray) -> str:
    return f"{members.sum()} ({members.mean():.0%})"


def _mean(values: np.ndarray) -> str:
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_SHOWN:
        return _WITHHELD
    unknown = f", {len(values) - len(known)} unknown" if len(known) < len(values) else ""
    return f"{_rounded(known.mean(), 3)} ({_rounded(known.std(ddof=1), 2)}){unknown}"


def _rounded(value: float, digits: int) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")
