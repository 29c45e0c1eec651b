"""From a source's clips to predictions: what `predict`, `evaluate` and timelines share."""

from collections.abc import Iterable, Iterator

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.clips import Clip, Skipped
from treesearch.data.readers.times import frame_rate
from treesearch.errors import UserError
from treesearch.model.checked_model import CheckedModel
from treesearch.model.saved_model import NamedClip, NamedPrediction, SavedModel
from treesearch.workspace.result import RESEARCH_ONLY


def default_order(model: SavedModel) -> str:
    """Where it is the people's order that is classified, the files' own order is meant."""
    return model.main_person if model.unit == "clip" else ""


def notice(model: SavedModel) -> dict[str, str]:
    return {} if model.unit == "clip" else {"use": RESEARCH_ONLY}


def classified(
    checked: CheckedModel, clips: Iterable[Clip | Skipped], accuracy: float | None = None
) -> tuple[list[NamedPrediction], list[dict[str, str]]]:
    """The predictions, and the clips that were skipped. It is an error if all were."""
    skipped: list[dict[str, str]] = []

    def skip(clip: str, reason: str) -> None:
        skipped.append({"clip": clip, "reason": reason})

    def usable() -> Iterator[NamedClip]:
        for clip in clips:
            if isinstance(clip, Skipped):
                skip(clip.clip, clip.reason)
            elif not _has_order(clip, checked.model):
                skip(clip.id, f"This model needs a {MAIN_PERSON} column in a manifest.")
            else:
                scene = clip.columns.get("scene", "").strip()
                yield NamedClip(clip.id, clip.keypoints, clip.subject, scene, fps_of(clip))

    if not (found := list(checked.predict_named(usable(), accuracy, skip))):
        raise nothing_usable(skipped)
    return found, skipped


def nothing_usable(skipped: list[dict[str, str]]) -> UserError:
    if not skipped:
        return UserError("The source holds no clip.")
    count = "The clip was" if len(skipped) == 1 else f"All {len(skipped)} clips were"
    return UserError(f"{count} skipped. {skipped[0]['clip']}: {skipped[0]['reason']}")


def fps_of(clip: Clip) -> float | None:
    return frame_rate(clip.columns["fps"]) if clip.columns.get("fps") else None


def _has_order(clip: Clip, model: SavedModel) -> bool:
    return (
        not model.main_person
        or clip.keypoints.shape[1] == 1
        or bool(clip.columns.get(MAIN_PERSON))
    )
