"""A study's classifier: nodes score windows, and a stacker fuses each participant's means."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch

from search_spaces.tree import Split
from trainables.graph import Skeleton
from trainables.ridge import Ridge
from trainables.scoring import score
from treesearch.data.layout import Layout
from treesearch.errors import UserError
from treesearch.model.answers import Prediction
from treesearch.model.fusion import decide, log_softmax
from treesearch.model.model_folder import Weights, read_facts, read_weights, write_folder
from treesearch.model.network_part import NetworkPart
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.saved_model import NamedClip, NamedPrediction, SavedModel
from treesearch.model.stackers import Stacker
from treesearch.model.tree_model import TreeModel
from treesearch.model.windows import kinematics, prepare_windows, window_spans

BINARY: Split = ((0,), (1,))

Scorer = Callable[[np.ndarray], np.ndarray]
"""From prepared windows to (windows, scores)."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CohortNode:
    """Scores each window, by the mean of its networks, by `linear` or by `ridge`.

    A score is one number, the log-odds of yes, or how far a continuous outcome is from its mean.
    Of three or more groups it is one log-probability for each.
    """

    name: str
    networks: Sequence[NetworkPart] = ()
    sides: Split = BINARY
    """The networks' outputs that stand for each answer."""
    linear: np.ndarray | None = None
    """(features + 1, scores): weights on a window's kinematics, and last the bias."""
    ridge: Weights | None = None
    """Of a `Ridge` that sees the first person alone."""

    def scorer(self, skeleton: Skeleton, device: str) -> Scorer:
        linear = self.linear
        if linear is not None:
            return lambda windows: linear_scores(kinematics(windows, skeleton), linear)
        if self.ridge:
            ridge = Ridge.of(replace(skeleton, people=1), self.ridge, device)
            return lambda windows: ridge.logits(torch.from_numpy(windows[:, :, :1]))
        networks = [part.network(skeleton).to(device) for part in self.networks]

        def by_networks(windows: np.ndarray) -> np.ndarray:
            logits = (score(network, torch.from_numpy(windows)).logits for network in networks)
            return np.mean([side_scores(own, self.sides) for own in logits], axis=0)

        return by_networks


@dataclass(frozen=True, slots=True)
class Scale:
    """A continuous outcome. Its estimate is `cut + unit *` the log-odds of lying above `cut`."""

    name: str
    cut: float
    unit: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ParticipantPrediction(Prediction):
    """Its `path` is empty, since a study's nodes are fused and nothing is routed."""

    details: dict[str, object]
    node_scores: dict[str, np.ndarray]

    @property
    def explanation(self) -> str:
        nodes = (
            f"{name} {'/'.join(f'{value:+.2f}' for value in scores)}"
            for name, scores in self.node_scores.items()
        )
        return f"{self.details['summary']}, fused from the scores: {'; '.join(nodes)}"


@dataclass(frozen=True, kw_only=True)
class CohortModel(SavedModel):
    unit: ClassVar[Literal["clip", "participant"]] = "participant"

    layout: Layout
    people: int
    classes: tuple[str, ...]
    """Of two, the positive label is the second. A continuous outcome's are its two halves."""
    participant_first: bool
    """Whether the participant must be the first of two people."""
    window_seconds: float
    fps: float
    scenes: Sequence[str]
    """Those that count, if not all."""
    nodes: Sequence[CohortNode]
    stacker: Stacker
    threshold: float = 0.0
    """The log-odds above which the positive label is given."""
    scale: Scale | None = None
    device: str = "cpu"

    @property
    def main_person(self) -> str:
        return "first" if self.participant_first else ""

    def predict(
        self, clips: Sequence[np.ndarray], accuracy: float | None = None
    ) -> list[Prediction]:
        """Take each clip for all that there is of one participant."""
        _refuse_accuracy(accuracy)
        return [self._conclude([self._totals(clip)], [""]) for clip in clips]

    def predict_named(
        self, clips: Iterable[NamedClip], accuracy: float | None = None
    ) -> Iterator[NamedPrediction]:
        """Pool each subject's clips. A clip without a subject stands alone."""
        _refuse_accuracy(accuracy)
        people: dict[tuple[str, bool], list[tuple[str, np.ndarray, str]]] = {}
        for clip in clips:
            scored = clip.name, self._totals(clip.keypoints, clip.fps), clip.scene
            people.setdefault((clip.subject or clip.name, not clip.subject), []).append(scored)
        for (name, _), own in people.items():
            names, totals, scenes = zip(*own, strict=True)
            found = self._conclude(totals, scenes)
            yield NamedPrediction(name, found, found.details | {"clips": list(names)})

    def _totals(self, clip: np.ndarray, fps: float | None = None) -> np.ndarray:
        """The nodes' scores, summed over the clip's windows, and last the number of windows."""
        spans = window_spans(clip, self.window_seconds * (fps or self.fps))
        windows = prepare_windows(clip, spans, self.layout, self.people)
        sums = [scorer(windows).sum(axis=0) for scorer in self._scorers]
        return np.concatenate([*sums, [len(windows)]])

    def _conclude(
        self, totals: Sequence[np.ndarray], scenes: Sequence[str]
    ) -> ParticipantPrediction:
        """From the totals of one participant's clips."""
        wanted = {scene.casefold() for scene in self.scenes}
        counted = np.array([scene.strip().casefold() in wanted for scene in scenes])
        scores = pool(np.array(totals), np.zeros(len(totals), int), counted)
        logits = self.stacker(scores)
        label = int(decisions(logits, self.threshold)[0])
        chances = dict(zip(self.classes, np.exp(log_softmax(logits))[0].tolist(), strict=True))
        details: dict[str, object]
        if self.scale:
            estimate = self.scale.cut + self.scale.unit * float(logits[0, 1] - logits[0, 0])
            details = {"summary": f"{self.scale.name} = {estimate:.3g}", "estimate": estimate}
        elif len(self.classes) == 2:
            positive = self.classes[1]
            details = {
                "summary": f"P({positive}) = {chances[positive]:.3f}",
                "positive_label": positive,
                "positive_probability": chances[positive],
            }
        else:
            details = {"summary": ", ".join(f"P({c}) = {p:.3f}" for c, p in chances.items())}
        # Nodes of the outcome have no sides of their own unless they are networks.
        widths = [score_width(len(n.sides if n.networks else self.classes)) for n in self.nodes]
        by_node = np.split(scores[0], np.cumsum(widths)[:-1])
        return ParticipantPrediction(
            label=self.classes[label],
            probability=chances[self.classes[label]],
            path=[],
            probabilities=chances,
            details=details,
            node_scores={n.name: own for n, own in zip(self.nodes, by_node, strict=True)},
        )

    def save(self, folder: Path) -> None:
        facts = {
            "kind": "study",
            "layout": asdict(self.layout),
            "stacker": self.stacker.kind,
            "main_person": self.main_person,
            "scale": self.scale and asdict(self.scale),
            "nodes": [
                {"name": n.name, "sides": n.sides, "networks": [p.facts() for p in n.networks]}
                for n in self.nodes
            ],
        } | {name: getattr(self, name) for name in _PLAIN_FIELDS}
        weights = {"stacker": self.stacker.arrays}
        for number, node in enumerate(self.nodes):
            weights[f"nodes.{number}"] = {} if node.linear is None else {"linear": node.linear}
            weights[f"nodes.{number}.ridge"] = node.ridge or {}
            weights |= {f"nodes.{number}.{n}": p.weights for n, p in enumerate(node.networks)}
        write_folder(folder, facts, weights)

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "CohortModel":
        facts, weights = read_facts(folder), read_weights(folder)
        nodes = [
            CohortNode(
                name=node["name"],
                sides=tuple(map(tuple, node["sides"])),
                linear=np.c_[own["linear"]] if (own := weights.get(f"nodes.{number}")) else None,
                ridge=weights.get(f"nodes.{number}.ridge"),
                networks=[
                    NetworkPart.of(part, weights[f"nodes.{number}.{n}"])
                    for n, part in enumerate(node["networks"])
                ],
            )
            for number, node in enumerate(facts["nodes"])
        ]
        return cls(
            layout=Layout.from_dict(facts["layout"]),
            nodes=nodes,
            stacker=Stacker(facts["stacker"], weights["stacker"]),
            participant_first=bool(facts["main_person"]),
            scale=Scale(**facts["scale"]) if facts.get("scale") else None,
            device=device,
            **{name: facts[name] for name in _PLAIN_FIELDS if name in facts},
        )

    @cached_property
    def _scorers(self) -> list[Scorer]:
        skeleton = skeleton_of(self.layout, self.people)
        return [node.scorer(skeleton, self.device) for node in self.nodes]


_PLAIN_FIELDS = ("people", "classes", "window_seconds", "fps", "scenes", "threshold")


def _refuse_accuracy(accuracy: float | None) -> None:
    if accuracy is not None:
        raise UserError(
            "A study's model has no groups of classes to stop at. Leave out the accuracy."
        )


def load_any(folder: Path, device: str) -> TreeModel | CohortModel:
    kind = CohortModel if read_facts(folder).get("kind") == "study" else TreeModel
    return kind.load(folder, device)


def score_width(answers: int) -> int:
    return 1 if answers == 2 else answers


def side_scores(logits: np.ndarray, sides: Split) -> np.ndarray:
    """(rows, scores): the log-odds of the second of two sides, or else each one's
    log-probability."""
    decided = decide(logits, sides)
    return np.diff(decided) if len(sides) == 2 else decided


def linear_scores(features: np.ndarray, linear: np.ndarray) -> np.ndarray:
    return features @ linear[:-1] + linear[-1]


def decisions(logits: np.ndarray, threshold: float) -> np.ndarray:
    """The likeliest class, where the last must lead by more than `threshold`."""
    return (logits - threshold * np.eye(logits.shape[1])[-1]).argmax(axis=1)


def pool(totals: np.ndarray, participants: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """(participants, scores): means over the windows of the `counted` clips.

    A participant who has none of those is judged by all of theirs.
    """
    used = counted | (np.bincount(participants, counted) == 0)[participants]
    sums = np.zeros((participants.max() + 1, totals.shape[1]))
    np.add.at(sums, participants[used], totals[used])
    return sums[:, :-1] / sums[:, -1:]
