"""A whole tree classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from search_spaces.tree import Classes, Split, Tree, classes_of, from_nested
from trainables.network import Network
from trainables.scoring import score
from treesearch.data.layout import Layout
from treesearch.model.answers import Prediction
from treesearch.model.fusion import Fusion, Head, Votes, fuse
from treesearch.model.model_folder import Weights, read_facts, read_weights, write_folder
from treesearch.model.network_part import NetworkPart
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
    nodes: Sequence[NetworkPart]
    heads: Mapping[Classes, Head]
    stacker: Stacker | None = None
    body: Layout | None = None
    """The layout that the networks see, if they were first trained on another."""

    @property
    def main_person(self) -> str:
        """`first` if the people's order in a clip must be kept, since it is what is classified."""
        return "first" if self.encoders[0].architecture.focus == "difference" else ""

    def predict(self, clips: Sequence[np.ndarray]) -> list[Prediction]:
        """Classify clips that have been through `clean_clip`."""
        if not clips:
            return []
        prepared = prepare(clips, len(clips), self.layout, self.people, self.stored_frames)
        routing = fuse(
            self.tree, self._votes(torch.from_numpy(prepared)), self.fusion, self.stacker
        )
        labels = routing.scores(hard=self.fusion.method == "hard").argmax(axis=1).tolist()
        chances = {split: np.exp(decision) for split, decision in routing.decisions.items()}
        probabilities = np.exp(routing.log_probabilities())
        predictions = []
        for clip, label in enumerate(labels):
            path = [
                (self.side_names[split][side], float(chances[split][clip, side]))
                for split, side in self._paths[label]
            ]
            probability = float(probabilities[clip, label])
            every = dict(zip(self.classes, probabilities[clip].tolist(), strict=True))
            predictions.append(Prediction(self.classes[label], probability, path, every))
        return predictions

    def embed(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """(clips, features): what the first encoder's head reads."""
        prepared = prepare(clips, len(clips), self.layout, self.people, self.stored_frames)
        return score(self._networks[0][0], torch.from_numpy(prepared))[0].features

    def save(self, folder: Path) -> None:
        splits = self.tree.splits()
        facts = {
            "layout": asdict(self.layout),
            "body": self.body and asdict(self.body),
            "people": self.people,
            "stored_frames": self.stored_frames,
            "classes": self.classes,
            "tree": self.tree.to_nested(),
            "side_names": [self.side_names[split] for split in splits],
            "fusion": asdict(self.fusion),
            "encoders": [part.facts() for part in self.encoders],
            "nodes": [part.facts() for part in self.nodes],
        }
        owners: dict[str, Iterable[Weights]] = {
            "encoders": (part.weights for part in self.encoders),
            "nodes": (part.weights for part in self.nodes),
            "heads": (asdict(self.heads[classes_of(split)]) for split in splits),
            "stacker": [self.stacker.arrays] if self.stacker else [],
        }
        weights = {f"{kind}.{n}": w for kind, each in owners.items() for n, w in enumerate(each)}
        write_folder(folder, facts, weights)

    @classmethod
    def load(cls, folder: Path) -> "TreeModel":
        facts, weights = read_facts(folder), read_weights(folder)
        tree, arrays = from_nested(facts["tree"]), weights.get("stacker.0")
        encoders, nodes = (
            [NetworkPart.of(part, weights[f"{kind}.{n}"]) for n, part in enumerate(facts[kind])]
            for kind in ("encoders", "nodes")
        )
        return cls(
            layout=Layout.from_dict(facts["layout"]),
            body=facts["body"] and Layout.from_dict(facts["body"]),
            people=facts["people"],
            stored_frames=facts["stored_frames"],
            classes=tuple(facts["classes"]),
            tree=tree,
            side_names=dict(zip(tree.splits(), facts["side_names"], strict=True)),
            fusion=Fusion(**facts["fusion"]),
            encoders=encoders,
            nodes=nodes,
            heads={
                classes_of(split): Head(**weights[f"heads.{number}"])
                for number, split in enumerate(tree.splits())
            },
            stacker=Stacker(facts["fusion"]["method"], arrays) if arrays else None,
        )

    def network(self, part: NetworkPart) -> Network:
        return part.network(skeleton_of(self.layout, self.people))

    @cached_property
    def _networks(self) -> tuple[list[Network], list[tuple[Network, int]]]:
        branches = [(self.network(part), part.shared_blocks) for part in self.nodes]
        return [self.network(part) for part in self.encoders], branches

    @cached_property
    def _paths(self) -> list[list[tuple[Split, int]]]:
        paths: list[list[tuple[Split, int]]] = [[] for _ in self.classes]
        for split in self.tree.splits():
            for side, classes in enumerate(split):
                for label in classes:
                    paths[label].append((split, side))
        return paths

    def _votes(self, clips: torch.Tensor) -> Votes:
        encoders, branches = self._networks
        first, *nodes = score(encoders[0], clips, branches)
        return Votes(
            encoders=[first.logits, *(score(other, clips)[0].logits for other in encoders[1:])],
            features=first.features,
            heads=self.heads,
            networks={
                p.groups: scores.logits for p, scores in zip(self.nodes, nodes, strict=True)
            },
        )
