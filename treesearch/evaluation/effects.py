"""What each setting does to the validation log-loss, from trials that were drawn at random."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from search_spaces.dimensions import Range
from search_spaces.hyperparameters import Settings
from search_spaces.spec import Spec
from treesearch.workspace.tree_result import Effect

# With fewer, the slope is one odd trial's, and takes the credit for its other settings.
_FEWEST_AT_EACH_END = 3


def effects(trials: Sequence[tuple[Settings, float]], spec: Spec) -> list[Effect]:
    """Each is the slope of a regression over the trials that had the setting.

    The other settings vary independently of it, so they only widen its interval.
    """
    names = dict.fromkeys(name for settings, _ in trials for name in settings)
    found = []
    for name in sorted(names, key=lambda name: not name.endswith(".mode")):
        values, losses = zip(*((s[name], loss) for s, loss in trials if name in s), strict=True)
        for change, amounts in _contrasts(spec.setting(name), values):
            used = ~np.isnan(amounts)
            effect = Effect(setting=name, change=change, trials=int(used.sum()))
            if min(np.sum(amounts < 0.5), np.sum(amounts >= 0.5)) >= _FEWEST_AT_EACH_END:
                line = stats.linregress(amounts[used], np.array(losses)[used])
                reach = line.stderr * stats.t.ppf(0.975, used.sum() - 2)
                effect.value = float(line.slope)
                effect.interval = float(line.slope - reach), float(line.slope + reach)
            found.append(effect)
    return found


def _contrasts(setting: Range | list, values: Sequence) -> Iterator[tuple[str, np.ndarray]]:
    """A change, and how much of it each trial has: from 0 to 1, or NaN if it does not apply."""
    if isinstance(setting, Range):
        scale = np.log if setting.log else np.asarray
        ends = scale([setting.low, setting.high])
        yield f"{setting.low:g} to {setting.high:g}", np.interp(scale(values), ends, [0, 1])
        return
    for choice in setting[1:]:
        amounts = [{setting[0]: 0, choice: 1}.get(value, np.nan) for value in values]
        yield f"{setting[0]} to {choice}", np.array(amounts, float)
