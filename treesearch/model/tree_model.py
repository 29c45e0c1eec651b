"""A whole tree classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from search_spaces.tree import Classes, Split, Tree, classes_of, from_nested
from trainables.network import Network
from trainables.ridge import Ridge
from trainables.scoring import score
from treesearch.data.layout import Layout
from treesearch.errors import UserError
from treesearch.model.answers import Prediction
from treesearch.model.fusion import Ask, Fusion, Panel, Routing, route
from treesearch.model.model_folder import Weights, read_facts, read_weights, write_folder
from treesearch.model.network_part import NetworkPart
from treesearch.model.paths import Thresholds, paths_of
from treesearch.model.preprocessing import prepare, skeleton_of
from treesearch.model.saved_model import SavedModel
from treesearch.model.stackers import Stacker


@dataclass(frozen=True, kw_only=True)
class TreeModel(SavedModel):
    layout: Layout
    people: int
    stored_frames: int
    classes: tuple[str, ...]
    tree: Tree
    side_names: Mapping[Split, Sequence[str]]
    fusion: Fusion
    encoders: Sequence[NetworkPart]
    """The networks that vote, in the order that they are asked."""
    ridge: Weights | None = None
    ridge_place: int = 0
    """How many encoders are asked before the ridge model."""
    nodes: Sequence[NetworkPart] = ()
    costs: Sequence[float]
    """Of each voter and then each node network, in flat models."""
    thresholds: Thresholds = ()
    stacker: Stacker | None = None
    heads: Mapping[Classes, Weights] = field(default_factory=dict)
    """In a model of format 1: a linear classifier for each node, on the first encoder."""
    body: Layout | None = None
    """The layout that the networks see, if they were first trained on another."""
    ordered: bool = False
    """Whether it learned two people in the order of a manifest, and never swapped."""
    device: str = "cpu"

    @property
    def compares_people(self) -> bool:
        return any(part.architecture.focus == "difference" for part in self.encoders)

    @property
    def main_person(self) -> str:
        return "first" if self.ordered or self.compares_people else ""

    def predict(
        self, clips: Sequence[np.ndarray], accuracy: float | None = None
    ) -> list[Prediction]:
        """Classify clips that have been through `clean_clip`.

        With `accuracy`, each also gets an answer that is just vague enough to be right so often.
        """
        if accuracy is not None and not self.thresholds:
            raise UserError(
                "--accuracy: this model is older than graded answers. Extend its search with a "
                "larger --budget, and promote it again."
            )
        if not clips:
            return []
        routing = self.routing(self.prepared(clips))
        labels = routing.scores(hard=self.fusion.method == "hard").argmax(axis=1)
        chances = {split: np.exp(decision) for split, decision in routing.decisions.items()}
        probabilities = np.exp(routing.log_probabilities())
        costs = routing.asked @ np.array(self.costs)
        answers = self._answers(probabilities, labels, accuracy) if accuracy is not None else None
        return [
            Prediction(
                label=self.classes[label],
                probability=float(probabilities[clip, label]),
                path=[
                    (self.side_names[split][side], float(chances[split][clip, side]))
                    for split, side in self._turns[label]
                ],
                probabilities=dict(zip(self.classes, probabilities[clip].tolist(), strict=True)),
                cost=float(costs[clip]),
                answer=answers[clip] if answers else None,
            )
            for clip, label in enumerate(labels.tolist())
        ]

    def prepared(self, clips: Sequence[np.ndarray]) -> torch.Tensor:
        shape = self.layout, self.people, self.stored_frames
        return torch.from_numpy(prepare(clips, len(clips), *shape))

    def routing(self, prepared: torch.Tensor) -> Routing:
        return route(self.tree, self._panel(prepared), self.fusion, self.stacker)

    def embed(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """(clips, features): what the first encoder's head reads, or else the ridge's logits."""
        prepared = self.prepared(clips)
        if not self.encoders:
            return self._ridge.logits(prepared)
        return score(self._networks[0], prepared).features

    def save(self, folder: Path) -> None:
        facts = {
            "layout": asdict(self.layout),
            "body": self.body and asdict(self.body),
            "classes": self.classes,
            "ordered": self.ordered,
            "tree": self.tree.to_nested(),
            "side_names": [self.side_names[split] for split in self.tree.splits()],
            "fusion": asdict(self.fusion),
            "encoders": [part.facts() for part in self.encoders],
            "nodes": [part.facts() for part in self.nodes],
        } | {name: getattr(self, name) for name in _PLAIN_FIELDS}
        owners: dict[str, Iterable[Weights]] = {
            "encoders": (part.weights for part in self.encoders),
            "nodes": (part.weights for part in self.nodes),
            "ridge": [self.ridge] if self.ridge else [],
            "heads": self.heads.values(),
            "stacker": [self.stacker.arrays] if self.stacker else [],
        }
        weights = {f"{kind}.{n}": w for kind, each in owners.items() for n, w in enumerate(each)}
        write_folder(folder, facts, weights)

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "TreeModel":
        facts, weights = _migrated(read_facts(folder)), read_weights(folder)
        tree, arrays = from_nested(facts["tree"]), weights.get("stacker.0")
        encoders, nodes = (
            [NetworkPart.of(part, weights[f"{kind}.{n}"]) for n, part in enumerate(facts[kind])]
            for kind in ("encoders", "nodes")
        )
        return cls(
            **{name: facts[name] for name in _PLAIN_FIELDS},
            classes=tuple(facts["classes"]),
            layout=Layout.from_dict(facts["layout"]),
            body=facts["body"] and Layout.from_dict(facts["body"]),
            ordered=facts.get("ordered", False),
            tree=tree,
            side_names=dict(zip(tree.splits(), facts["side_names"], strict=True)),
            fusion=Fusion(**facts["fusion"]),
            encoders=encoders,
            ridge=weights.get("ridge.0"),
            nodes=nodes,
            heads={
                classes_of(split): head
                for number, split in enumerate(tree.splits())
                if (head := weights.get(f"heads.{number}"))
            },
            stacker=Stacker(facts["fusion"]["method"], arrays) if arrays else None,
            device=device,
        )

    def network(self, part: NetworkPart) -> Network:
        return part.network(skeleton_of(self.layout, self.people))

    @cached_property
    def _networks(self) -> list[Network]:
        return [self.network(part).to(self.device) for part in (*self.encoders, *self.nodes)]

    @cached_property
    def _ridge(self) -> Ridge:
        assert self.ridge
        return Ridge.of(skeleton_of(self.layout, self.people), self.ridge, self.device)

    @cached_property
    def _turns(self) -> list[list[tuple[Split, int]]]:
        turns: list[list[tuple[Split, int]]] = [[] for _ in self.classes]
        for split in self.tree.splits():
            for side, classes in enumerate(split):
                for label in classes:
                    turns[label].append((split, side))
        return turns

    def _panel(self, clips: torch.Tensor) -> Panel:
        def asking(network: Network) -> Ask:
            return lambda rows: score(network, clips, rows=torch.from_numpy(rows)).logits

        asks = list(map(asking, self._networks))
        voters, nodes = asks[: len(self.encoders)], asks[len(self.encoders) :]
        if self.ridge:
            voters.insert(self.ridge_place, lambda rows: self._ridge.logits(clips[rows]))
        heads = {}
        if self.heads:
            first = score(self._networks[0], clips)
            voters[0] = first.logits.__getitem__
            heads = {
                classes: first.features @ head["weight"].astype(np.float32) + head["bias"]
                for classes, head in self.heads.items()
            }
        networks = {part.groups: ask for part, ask in zip(self.nodes, nodes, strict=True)}
        return Panel(clips=len(clips), voters=voters, networks=networks, heads=heads)

    def _answers(
        self, probabilities: np.ndarray, labels: np.ndarray, accuracy: float
    ) -> list[list[str]]:
        paths = paths_of(self.tree)
        stops = paths.stops_for(probabilities, labels, accuracy, self.thresholds)
        return [[self.classes[label] for label in paths.nodes[stop].classes] for stop in stops]


_PLAIN_FIELDS = ("people", "stored_frames", "ridge_place", "costs", "thresholds")


def _migrated(facts: dict[str, Any]) -> dict[str, Any]:
    """In format 1 every clip asked every network, and the encoders weighed the same."""
    if facts["format"] > 1:
        return facts
    fusion, voters, nodes = dict(facts["fusion"]), len(facts["encoders"]), len(facts["nodes"])
    fusion["node_weights"] = [fusion.pop("network_weight")] * nodes
    fusion["mixtures"] = [[1 / (n * fusion["temperature"])] * n for n in range(1, voters + 1)]
    costs = [1.0] * (voters + nodes)
    return facts | {"fusion": fusion, "ridge_place": 0, "costs": costs, "thresholds": []}
