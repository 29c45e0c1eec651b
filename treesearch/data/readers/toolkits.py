"""Names, labels and layouts of clips in the packed files of pyskl and ST-GCN."""

from collections.abc import Iterator
from dataclasses import replace

from treesearch.data import actions
from treesearch.data.clips import Clip, Skipped, Source
from treesearch.data.layout import Layout
from treesearch.data.readers import ntu_names


def with_ntu_facts(clips: list[Clip]) -> list[Clip]:
    """Add the performer, action name and official splits that NTU clip names tell.

    The file has the last word: labels that regroup the actions stay, as do its own splits.
    """
    facts = [ntu_names.describe(clip.id) for clip in clips]
    pairs = {(clip.label, ntu and ntu.label) for clip, ntu in zip(clips, facts, strict=True)}
    numbers, names = ({pair[side] for pair in pairs} for side in (0, 1))
    only_numbered = numbers == {""} or (
        len(numbers) == len(names) == len(pairs) and all(str(n).isdigit() for n in numbers)
    )
    own = {protocol for clip in clips for protocol in clip.splits}
    shared: dict[str, dict[str, str]] = {}

    def completed(clip: Clip, ntu: Clip) -> Clip:
        splits = {name: side for name, side in ntu.splits.items() if name not in own}
        splits |= clip.splits
        label = ntu.label if only_numbered else clip.label
        return replace(ntu, label=label, splits=shared.setdefault(str(splits), splits))

    return [completed(clip, ntu) if ntu else clip for clip, ntu in zip(clips, facts, strict=True)]


def toolkit_source(
    layout: Layout, clips: list[Clip], loaded: Iterator[Clip | Skipped], own_protocols: list[str]
) -> Source:
    """The file's own protocols come first, then those that follow from NTU names."""
    names = [*own_protocols, *(ntu_names.PROTOCOLS if any(clip.subject for clip in clips) else ())]
    return Source(
        layout=layout,
        count=len(clips),
        clips=loaded,
        class_order=actions.NTU,
        protocols={name: ntu_names.PROTOCOLS.get(name, "") for name in names},
    )
