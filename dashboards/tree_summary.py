"""A search of action trees in sentences and tables, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Facts = Mapping[str, Any]
Rows = list[list[str]]

_MOST_RECALLS = 12
_SECTIONS = ("network", "recipe", "iam", "ms2l")


def findings(facts: Facts) -> Iterator[tuple[str, Rows]]:
    """What a result holds beside its accuracies: each part as a sentence and a table under it."""
    fold = facts["folds"][-1]
    whose = f" in {fold['name']}" if len(facts["folds"]) > 1 else ""
    pooled = " over all folds" if whose else ""
    if cost := facts["cost"]:
        yield (
            f"A prediction costs {cost['fused']:.1f} flat models on average{pooled}, and the "
            f"flat ensemble's {cost['flat_ensemble']:.1f}. The voters{whose}, in the order asked:",
            _voters(fold["voters"]),
        )
    if facts["settings"]:
        yield f"The best encoder's settings{whose}:", _settings(facts["settings"])
    if fold["effects"]:
        yield (
            f"Effects on validation log-loss{whose}; lower is better:",
            effect_rows(fold["effects"]),
        )
    if facts["graded"]:
        yield (
            f"Graded answers (predict --accuracy) on test clips{pooled}. Vagueness runs from 0, "
            "for one class, to 1, for no answer:",
            _graded(facts["graded"]),
        )


def lowest_recalls(facts: Facts) -> str:
    """Empty if every class is always right."""
    measured = {name: own for name, own in facts["per_class"].items() if own["test_clips"]}
    missed = [item for item in measured.items() if item[1]["recall"] < 1]
    missed.sort(key=lambda item: item[1]["recall"])
    shown = [f"{name} {own['recall']:.0%} of {own['test_clips']}" for name, own in missed]
    rest = len(measured) - len(shown[:_MOST_RECALLS])
    others = "are in the report" if shown[_MOST_RECALLS:] else "have 100%"
    ending = f". The other {rest} {others}." if rest else "."
    return f"Recall by class: {'; '.join(shown[:_MOST_RECALLS])}{ending}" if shown else ""


def effect_rows(effects: Sequence[Facts]) -> Rows:
    return [["Setting", "Change", "Effect", "95% interval", "Trials"]] + [
        [
            effect["setting"],
            effect["change"],
            f"{effect['value']:+.3f}" if effect["interval"] else "",
            "{:+.3f} to {:+.3f}".format(*effect["interval"]) if effect["interval"] else "too few",
            str(effect["trials"]),
        ]
        for effect in effects
    ]


def as_text(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _voters(voters: Sequence[Facts]) -> Rows:
    return [["Voter", "Share of the vote", "Cost", "Validation accuracy", "Log-loss"]] + [
        [
            voter["kind"] + " (the flat model)" * voter["is_flat_model"],
            f"{voter['share']:.0%}",
            f"{voter['cost']:.1f}",
            f"{voter['val_accuracy']:.1%}",
            f"{voter['val_log_loss']:.3f}",
        ]
        for voter in voters
    ]


def _settings(settings: Facts) -> Rows:
    rows = [["Section", "Settings"]]
    for section in _SECTIONS:
        own = {k.partition(".")[2]: v for k, v in settings.items() if k.startswith(f"{section}.")}
        shown = {"mode": "off"} if own.get("mode") == "off" else own
        rows.append([section, ", ".join(f"{key}={as_text(v)}" for key, v in shown.items())])
    return rows


def _graded(points: Sequence[Facts]) -> Rows:
    return [["Asked", "Reached", "Vagueness", "Plain refusal reached", "Its vagueness"]] + [
        [
            f"{point['asked']:.0%}",
            f"{point['accuracy']:.1%}",
            f"{point['vagueness']:.3f}",
            f"{point['refusal_accuracy']:.1%}",
            f"{point['refusal_vagueness']:.3f}",
        ]
        for point in points
    ]
