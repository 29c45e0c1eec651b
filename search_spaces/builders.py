"""Starting trees, and the edits that the structure search makes to them."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from search_spaces.attributes import Attributes
from search_spaces.tree import Classes, Tree, fan, join, leaf

Builder = Callable[[Classes], Tree]


def random_tree(classes: Classes, random: Random) -> Tree:
    """Joins random pairs of subtrees until one is left."""
    forest = [leaf(label) for label in classes]
    while len(forest) > 1:
        forest.append(join([forest.pop(random.randrange(len(forest))) for _ in range(2)]))
    return forest[0]


def clustered_tree(classes: Classes, distances: np.ndarray, linkage: str) -> Tree:
    """Joins the nearest classes first. `distances` is indexed by class on both axes."""
    forest = [leaf(label) for label in classes]
    if len(forest) > 1:
        condensed = squareform(distances[np.ix_(classes, classes)], checks=False)
        for one, other, *_ in hierarchy.linkage(condensed, linkage):
            forest.append(join([forest[int(one)], forest[int(other)]]))
    return forest[-1]


def attribute_tree(
    classes: Classes, attributes: Attributes, order: Sequence[str], rest: Builder = fan
) -> Tree:
    """Splits by each attribute in turn, where it separates anything, and then by `rest`."""
    for position, attribute in enumerate(order):
        if sides := attributes.divide(attribute, classes):
            later = [*order[:position], *order[position + 1 :]]
            return join(attribute_tree(side, attributes, later, rest) for side in sides)
    return rest(classes)


def paper_tree(classes: Classes, attributes: Attributes, rest: Builder = fan) -> Tree:
    """The tree of the paper's section 4.1, less the splits that separate nothing here."""

    def has(attribute: str, group: Classes) -> bool:
        return all(attributes.values.get(attribute, {}).get(label) for label in group)

    def under_root(group: Classes) -> Tree:
        second = "symmetric" if has("mutual", group) else "reversible"

        def under_second(part: Classes) -> Tree:
            order = ["periodic", "lower body"] if has(second, part) else ["lower body"]
            return attribute_tree(part, attributes, order, rest)

        return attribute_tree(group, attributes, [second], under_second)

    return attribute_tree(classes, attributes, ["mutual"], under_root)


def open_groups(top: Tree) -> list[Classes]:
    """The multi-class leaves of `top`: where a search may still choose the splits."""
    return [t.classes for t in top.subtrees() if 2 < len(t.children) == len(t.classes)]


def replace_subtree(tree: Tree, classes: Classes, change: Callable[[Tree], Tree | None]) -> Tree:
    """Put `change(subtree)` in place of the subtree over `classes`; None removes it."""
    if tree.classes == classes:
        changed = change(tree)
        assert changed, "the whole tree cannot be removed"
        return changed
    children = [
        change(child)
        if child.classes == classes
        else replace_subtree(child, classes, change)
        if classes[0] in child.classes
        else child
        for child in tree.children
    ]
    return join(filter(None, children))


def regraft(tree: Tree, random: Random) -> Tree:
    """Move a subtree to another place."""
    moved = random.choice(list(tree.subtrees())[1:])
    rest = replace_subtree(tree, moved.classes, lambda _: None)
    place = random.choice(list(rest.subtrees()))
    return replace_subtree(rest, place.classes, lambda old: join([old, moved]))


def rotate(tree: Tree, random: Random) -> Tree:
    """Exchange a subtree with its parent's sibling."""
    node = random.choice([t for t in tree.subtrees() if len(t.classes) > 2])
    parent = random.choice([child for child in node.children if child.children])
    sibling = next(child for child in node.children if child is not parent)
    stays, rises = random.sample(parent.children, 2)
    return replace_subtree(tree, node.classes, lambda _: join([join([stays, sibling]), rises]))


def rebuild(tree: Tree, random: Random, builder: Builder) -> Tree:
    """Build a subtree anew."""
    node = random.choice([t for t in tree.subtrees() if len(t.classes) > 2])
    return replace_subtree(tree, node.classes, lambda old: builder(old.classes))
