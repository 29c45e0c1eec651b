"""A study's classifier: nodes score windows, and a stacker fuses each participant's means."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from search_spaces.tree import Split
from trainables.network import Network
from trainables.scoring import score
from treesearch.data.layout import Layout
from treesearch.model.answers import Prediction
from treesearch.model.fusion import decide, log_softmax
from treesearch.model.model_folder import read_facts, read_weights, write_folder
from treesearch.model.network_part import NetworkPart
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.stackers import Stacker
from treesearch.model.tree_model import TreeModel
from treesearch.model.windows import cut_windows, kinematics, prepare_windows

BINARY: Split = ((0,), (1,))


@dataclass(frozen=True, slots=True, kw_only=True)
class CohortNode:
    """Gives each window the log-odds of yes: by the mean of its networks, or by `linear`."""

    name: str
    networks: Sequence[NetworkPart] = ()
    sides: Split = BINARY
    """The networks' outputs that stand for no and for yes."""
    linear: np.ndarray | None = None
    """Weights on a window's kinematics, and last the bias."""


@dataclass(frozen=True, kw_only=True)
class CohortModel:
    layout: Layout
    people: int
    classes: tuple[str, ...]
    """The negative label, then the positive one."""
    main_person: str
    """`first` if the participant must be the first of two people."""
    window_seconds: float
    fps: float
    scenes: Sequence[str]
    """Those that count, if not all."""
    nodes: Sequence[CohortNode]
    stacker: Stacker

    def predict(self, clips: Sequence[np.ndarray]) -> list[Prediction]:
        """Take each clip for all that there is of one participant."""
        totals = np.array([self.totals(clip) for clip in clips]).reshape(len(clips), -1)
        return self.conclude(totals, np.arange(len(clips)), [""] * len(clips))

    def totals(self, clip: np.ndarray, fps: float | None = None) -> np.ndarray:
        """Each node's sum over the clip's windows, and last their number."""
        cut = cut_windows(clip, self.window_seconds * (fps or self.fps))
        windows = prepare_windows(cut, self.layout, self.people)
        sums = []
        for node, networks in zip(self.nodes, self._networks, strict=True):
            if node.linear is None:
                logits = [
                    score(network, torch.from_numpy(windows))[0].logits for network in networks
                ]
                sums.append(log_odds(np.mean(logits, axis=0), node.sides).sum())
            else:
                features = kinematics(windows, skeleton_of(self.layout, self.people))
                sums.append((features @ node.linear[:-1] + node.linear[-1]).sum())
        return np.array([*sums, len(windows)])

    def conclude(
        self, totals: np.ndarray, participants: np.ndarray, scenes: Sequence[str]
    ) -> list[Prediction]:
        """From clips' `totals` to a prediction for each participant, numbered from 0."""
        counted = np.isin(
            [scene.casefold() for scene in scenes], [s.casefold() for s in self.scenes]
        )
        scores = pool(totals, participants, counted)
        chances = np.exp(log_softmax(self.stacker(scores)))
        return [
            Prediction(
                self.classes[own.argmax()],
                float(own.max()),
                [
                    (n.name, float(1 / (1 + np.exp(-s))))
                    for n, s in zip(self.nodes, row, strict=True)
                ],
            )
            for own, row in zip(chances, scores.clip(-30, 30), strict=True)
        ]

    def save(self, folder: Path) -> None:
        facts = {
            "kind": "study",
            "layout": asdict(self.layout),
            "stacker": self.stacker.kind,
            "nodes": [
                {"name": n.name, "sides": n.sides, "networks": [p.facts() for p in n.networks]}
                for n in self.nodes
            ],
        } | {name: getattr(self, name) for name in _PLAIN_FIELDS}
        weights = {"stacker": self.stacker.arrays}
        for number, node in enumerate(self.nodes):
            weights[f"nodes.{number}"] = {} if node.linear is None else {"linear": node.linear}
            weights |= {f"nodes.{number}.{n}": p.weights for n, p in enumerate(node.networks)}
        write_folder(folder, facts, weights)

    @classmethod
    def load(cls, folder: Path) -> "CohortModel":
        facts, weights = read_facts(folder), read_weights(folder)
        nodes = [
            CohortNode(
                name=node["name"],
                sides=tuple(map(tuple, node["sides"])),
                linear=weights.get(f"nodes.{number}", {}).get("linear"),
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
            **{name: facts[name] for name in _PLAIN_FIELDS},
        )

    @cached_property
    def _networks(self) -> list[list[Network]]:
        skeleton = skeleton_of(self.layout, self.people)
        return [[part.network(skeleton) for part in node.networks] for node in self.nodes]


_PLAIN_FIELDS = ("people", "classes", "main_person", "window_seconds", "fps", "scenes")


def load_any(folder: Path) -> TreeModel | CohortModel:
    return (CohortModel if read_facts(folder).get("kind") == "study" else TreeModel).load(folder)


def log_odds(logits: np.ndarray, sides: Split) -> np.ndarray:
    no, yes = decide(logits, sides).T
    return yes - no


def pool(totals: np.ndarray, participants: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """(participants, nodes): means over the windows of the `counted` clips.

    A participant who has none of those is judged by all of theirs.
    """
    used = counted | (np.bincount(participants, counted) == 0)[participants]
    sums = np.zeros((participants.max() + 1, totals.shape[1]))
    np.add.at(sums, participants[used], totals[used])
    return sums[:, :-1] / sums[:, -1:]
