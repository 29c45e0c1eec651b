"""Networks from a search on another dataset, whose joints are found by name."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from search_spaces.spec import Size, Spec
from search_spaces.tree import Split
from trainables.graph import hops_from_center
from trainables.job import Groups, digest
from trainables.network import Architecture, SourceBody
from trainables.scoring import Scores
from trainables.trained import Report, Trained
from treesearch.data.joint_names import namesakes
from treesearch.data.layout import Layout
from treesearch.errors import UserError
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.tree_model import TreeModel
from treesearch.search.architectures import revision_of
from treesearch.search.overlap import HeldOut, check_unseen
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder
from treesearch.workspace.tree_result import TreeResult

_LEAST_MATCHED_SHARE = 1 / 3
_SIZE_NAME = "borrowed"  # Stored plans name the size so.


@dataclass(frozen=True, slots=True)
class Pretrained:
    """Weights to start from: a search's first encoder, or a user's checkpoint."""

    architecture: Architecture
    trained: Trained
    body: Layout
    """The layout that the network sees."""
    side_names: Mapping[Split, Sequence[str]] = field(default_factory=dict)
    """Of the nodes of the search's tree."""

    @classmethod
    def from_search(cls, search: str, held_out: HeldOut, workspace: Workspace) -> Pretrained:
        """Fitted to the layout of `held_out`, which the search must not have trained on."""
        folder = SearchFolder(workspace, search)
        _, result = folder.finished()
        if not isinstance(result, TreeResult):
            raise UserError(f"The search {search} is a study. Start from a search of actions.")
        model = TreeModel.load(folder.results(result.number) / "model")
        if not model.encoders:
            raise UserError(
                f"The model of the search {search} has no network to start from. Extend that "
                "search with a larger --budget."
            )
        part, layout = model.encoders[0], model.body or model.layout
        body = SourceBody(
            skeleton=part.architecture.body(skeleton_of(model.layout, model.people)),
            joints=matched_joints(layout, held_out.dataset.layout),
        )
        check_unseen(search, held_out, workspace)
        revision = revision_of(part.architecture.backbone)
        architecture = replace(part.architecture, source_body=body, revision=revision)
        return cls(architecture, as_trained(part.weights, part.groups), layout, model.side_names)

    def reference(self, name: str) -> str:
        """For the record: it changes if that search is extended."""
        return f"{name} ({self.trained.key[:12]})"

    def for_fine_tuning(self, people: int) -> Pretrained:
        """Without its classes, and for as many people as the data has."""
        body = self.architecture.source_body
        assert body
        body = replace(body, skeleton=replace(body.skeleton, people=people))
        trained = replace(self.trained, key=digest(self.trained.key, "no classes"), groups=())
        architecture = replace(self.architecture, source_body=body)
        return replace(self, architecture=architecture, trained=trained)

    def sizing(self, spec: Spec) -> Spec:
        """The spec with this network's size as its only one."""
        shape = {
            key: getattr(self.architecture, key)
            for key in Size.model_fields.keys() - {"batch_size"}
        }
        named = spec.network.sizes.get(spec.network.size)
        size = Size.model_validate(shape | ({"batch_size": named.batch_size} if named else {}))
        network = spec.network.model_copy(update={"size": _SIZE_NAME, "sizes": {_SIZE_NAME: size}})
        return spec.model_copy(update={"network": network})


def matched_joints(source: Layout, target: Layout) -> tuple[tuple[int, ...], ...]:
    """For each joint of `source`: its namesake in `target`, or those of its nearest neighbours."""
    matches = namesakes(source, target)
    if len(matches) < _LEAST_MATCHED_SHARE * len(source.joints):
        raise UserError(
            f"Only {len(matches)} joints of the layout {source} have a namesake in {target}. "
            f"Name the joints as it does: {', '.join(source.joints[:6])}, and so on."
        )
    skeleton, known = skeleton_of(source, 1), np.array(list(matches))
    hops = [hops_from_center(replace(skeleton, center=j))[known] for j in range(skeleton.joints)]
    nearest = (known[away == away.min()] for away in hops)
    return tuple(tuple(j for joint in joints for j in matches[joint]) for joints in nearest)


def as_trained(network: Mapping[str, np.ndarray], groups: Groups) -> Trained:
    """A network's weights as the store holds them, under their hash."""
    weights = {f"network.{name}": array for name, array in sorted(network.items())}
    nothing = np.empty((0, 0))
    return Trained(
        key=hashlib.sha256(b"".join(map(np.ndarray.tobytes, weights.values()))).hexdigest()[:32],
        groups=groups,
        curve=(Report(progress=1, steps=0, seconds=0, train_loss=0),),
        weights=weights,
        scores=Scores(nothing, nothing),
    )
