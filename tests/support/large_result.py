"""The report of a search as large as NTU-120's, from made-up predictions and with no training."""

from dataclasses import asdict

import numpy as np

from dashboards.graphs import LearnedGraph
from dashboards.stick_figure import Body
from dashboards.tree_report import render
from search_spaces.attributes import Attributes
from search_spaces.tree import fan, join
from treesearch.data.skeletons import BUILT_IN
from treesearch.evaluation.body_parts import body_parts
from treesearch.evaluation.outcomes import CLASSIFIERS, Outcomes
from treesearch.evaluation.pooling import pooled
from treesearch.search.taxonomy import Taxonomy
from treesearch.workspace.result import RESEARCH_ONLY, TITLES
from treesearch.workspace.tree_result import FoldResult, FrontPoint, NodeResult, Reliance

LAYOUT = BUILT_IN["ntu25"]
BODY = Body(LAYOUT.joints, LAYOUT.bones, LAYOUT.mirror, LAYOUT.center)
# Names that differ only in the middle, a name with no place to break, and Chinese.
CLASSES = (
    *(f"a long name for the action number {n} of a large set of daily actions" for n in range(6)),
    "unbroken_" * 9,
    "拥抱",
    "握手",
    *(f"action {number}" for number in range(9, 120)),
)
_CLIPS = 250


def large_report():
    """Of two folds. The first gets every clip right, and the second one clip in five wrong."""
    random = np.random.default_rng(0)
    labels = np.tile(np.repeat(range(len(CLASSES)), _CLIPS), 2)
    wrong = (np.arange(len(labels)) % 5 == 0) & (np.arange(len(labels)) >= len(labels) / 2)
    predicted = (labels + wrong * random.integers(1, 9, len(labels))) % len(CLASSES)
    test = Outcomes(
        rows=np.arange(len(labels)),
        labels=labels,
        predicted=np.tile(predicted[:, None], len(CLASSIFIERS)),
        losses=np.ones((len(labels), 3)),
        confidence=random.uniform(0.4, 1, len(labels)),
    )
    folds = [_fold(name, _tree(range(len(CLASSES)), random), test, random) for name in "AB"]
    result = pooled(folds, CLASSES, test, test, 1, test.rows)
    search = {"name": "large", "dataset": "made-up", "fingerprint": "0", "protocol": "folds"}
    search |= {"classes": CLASSES, "trees_scored": 1, "ledger": {"trained": 0}, "note": ""}
    learned = random.normal(size=(10, 3, 50, 50))
    return render(
        search | {"spec": {"body": asdict(BODY)}, "versions": {}},
        result.facts() | {"titles": TITLES, "use": RESEARCH_ONLY, "method": ""},
        labels=labels,
        predicted=predicted,
        confidence=test.confidence,
        body=BODY,
        graphs=[LearnedGraph(classes=None, learned=learned, fixed=abs(learned[0]), body=BODY)],
    )


def _tree(classes, random):
    """Lopsided, so that it is deep."""
    if len(classes) <= 2:
        return fan(classes)
    cut = random.integers(1, len(classes) // 3 + 1)
    return join([_tree(classes[:cut], random), _tree(classes[cut:], random)])


def _fold(name, tree, test, random):
    taxonomy, parts = Taxonomy(CLASSES, Attributes(), tree), body_parts(LAYOUT)
    nodes = [
        NodeResult(
            name=taxonomy.node_name(split),
            sides=split,
            side_names=taxonomy.side_names(split),
            named=False,
            own_network=False,
            val_clips=10,
            val_accuracy=0.9,
            test_clips=_CLIPS * sum(map(len, split)),
            test_accuracy=random.uniform(0.85, 1),
            test_balanced_accuracy=0.9,
            test_majority=max(map(len, split)) / sum(map(len, split)),
            test_errors=12,
            test_cost=1.5,
            reliance=Reliance(
                clips=8,
                parts={part: random.uniform(0, 0.8) ** 2 for part in parts},
                moments={"start": 0.1, "middle": 0.5, "end": 0.0},
            ),
        )
        for split in tree.splits()
    ]
    point = FrontPoint(kind="tree", cost=1.5, named_share=0, accuracy=0.9, log_loss=1, chosen=True)
    return FoldResult(
        name=name,
        clips={"test": _CLIPS * len(CLASSES)},
        tree=tree.to_nested(),
        fusion={"method": "vote"},
        size="tiny",
        encoders=1,
        ensemble=1,
        training_seconds=dict.fromkeys(("fused", "flat", "flat_ensemble"), 0),
        nodes=nodes,
        val=test.summary(),
        test=test.summary(),
        trees_scored=1,
        trials=[],
        importance={},
        front=[point],
        body_parts=parts,
    )
