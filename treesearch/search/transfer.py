"""Networks from a search on another dataset, whose joints are found by name."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from search_spaces.spec import Size, Spec
from trainables.graph import hops_from_center
from trainables.job import Groups, digest
from trainables.network import Architecture, SourceBody
from trainables.scoring import Scores
from trainables.trained import Report, Trained
from treesearch.data.layout import Layout
from treesearch.data.readers.joint_columns import joint_key
from treesearch.errors import UserError
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.tree_model import TreeModel
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder
from treesearch.workspace.tree_result import TreeResult

_SAME_PLACE = (
    ("head", "nose"),
    ("spineshoulder", "shouldercenter", "neck"),
    ("spinemid", "spine", "torso"),
    ("spinebase", "hipcenter", "midhip", "pelvis"),
    *((f"{side}hand", f"{side}wrist") for side in ("left", "right")),
    *((f"{side}foot", f"{side}ankle") for side in ("left", "right")),
)
_LEAST_MATCHED_SHARE = 1 / 3
_SIZE_NAME = "borrowed"


@dataclass(frozen=True, slots=True)
class Pretrained:
    """A search's first encoder, fitted to another layout."""

    architecture: Architecture
    trained: Trained
    source: TreeModel

    @property
    def body(self) -> Layout:
        return self.source.body or self.source.layout

    def reference(self, name: str) -> str:
        """For the record: it changes if the lending search is extended."""
        return f"{name} ({self.trained.key[:12]})"

    def for_fine_tuning(self, people: int) -> "Pretrained":
        """Without its classes, and for as many people as the data has."""
        body = self.architecture.source_body
        assert body
        body = replace(body, skeleton=replace(body.skeleton, people=people))
        trained = replace(self.trained, key=digest(self.trained.key, "no classes"), groups=())
        return Pretrained(replace(self.architecture, source_body=body), trained, self.source)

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


def load_pretrained(search: str, layout: Layout, workspace: Workspace) -> Pretrained:
    folder = SearchFolder(workspace, search)
    _, result = folder.finished()
    if not isinstance(result, TreeResult):
        raise UserError(f"The search {search} is a study. Borrow from a search of actions.")
    model = TreeModel.load(folder.results(result.number) / "model")
    part, joints = model.encoders[0], matched_joints(model.body or model.layout, layout)
    body = part.architecture.body(skeleton_of(model.layout, model.people))
    architecture = replace(part.architecture, source_body=SourceBody(skeleton=body, joints=joints))
    weights = {f"network.{name}": array for name, array in sorted(part.weights.items())}
    return Pretrained(architecture, _as_trained(weights, part.groups), model)


def matched_joints(source: Layout, target: Layout) -> tuple[tuple[int, ...], ...]:
    """For each joint of `source`: its namesake in `target`, or those of its nearest neighbours."""
    places = {joint_key(name): number for number, name in enumerate(target.joints)}
    matches: dict[int, int] = {}
    for joint, key in enumerate(map(joint_key, source.joints)):
        names = (key, *next((group for group in _SAME_PLACE if key in group), ()))
        if found := [places[name] for name in names if name in places]:
            matches[joint] = found[0]
    if len(matches) < _LEAST_MATCHED_SHARE * len(source.joints):
        raise UserError(
            f"Only {len(matches)} joints of the layout {source} have a namesake in {target}. "
            f"Name the joints as it does: {', '.join(source.joints[:6])}, and so on."
        )
    skeleton, known = skeleton_of(source, 1), np.array(list(matches))
    hops = [hops_from_center(replace(skeleton, center=j))[known] for j in range(skeleton.joints)]
    return tuple(tuple(matches[j] for j in known[away == away.min()]) for away in hops)


def _as_trained(weights: dict[str, np.ndarray], groups: Groups) -> Trained:
    nothing = np.empty((0, 0))
    return Trained(
        key=hashlib.sha256(b"".join(map(np.ndarray.tobytes, weights.values()))).hexdigest()[:32],
        groups=groups,
        curve=(Report(progress=1, steps=0, seconds=0, train_loss=0),),
        weights=weights,
        scores=Scores(nothing, nothing),
        sample_features=nothing,
        sample_labels=np.empty(0, int),
    )
