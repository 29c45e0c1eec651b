"""What a model's training clips were like, so that it can decline a clip that is nothing like
them. Only aggregates are kept. Bundled into registered models."""

import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from treesearch.data.layout import Layout
from treesearch.errors import UserError
from treesearch.model.preprocessing import prepare

RANGE_FORMAT = 1
_FILE = "range.json"
_FRAMES = 16
_BATCH_CLIPS = 256

# However alike the training clips are, another camera or tracker may differ by this much.
_LEAST_UNSEEN, _LEAST_TILT, _LEAST_MISFIT = 0.2, 65.0, 0.25
# People who lie and bend in training still show a wrong `up` by standing on their heads.
_INVERTED, _NEARLY_INVERTED = 172.0, 150.0


@dataclass(frozen=True, slots=True)
class _Measures:
    """Lengths are in body radii. What belongs to a joint or person never seen is NaN."""

    frames: np.ndarray
    """(clips,)"""
    motion: np.ndarray
    """(clips,): the spread over time of the joint that moves most."""
    poses: np.ndarray
    """(clips, people, joints, dimensions): the mean pose about its middle, with y up."""
    bones: np.ndarray
    """(clips, people, bones): median lengths."""

    @property
    def unseen(self) -> np.ndarray:
        """(clips,): the share of joints never seen, of the person who is seen best."""
        return np.isnan(self.poses[..., 0]).mean(axis=2).min(axis=1)

    def tilt(self, heights: np.ndarray) -> np.ndarray:
        """(clips,): degrees from the vertical of the line from the low joints to the high."""
        weighted = self.poses * heights[:, None]
        line = np.nansum(weighted, axis=2)
        degrees = np.degrees(np.arccos((line[..., 1] / np.linalg.norm(line, axis=-1)).clip(-1, 1)))
        return np.fmin.reduce(degrees, axis=1)

    def misfit(self, usual_bones: np.ndarray) -> np.ndarray:
        """(clips,): the root mean square of how far bones are outside their usual lengths."""
        shortest, longest = usual_bones
        excess = np.maximum(shortest - self.bones, self.bones - longest).clip(min=0)
        return np.fmin.reduce(np.sqrt(np.nanmean(excess**2, axis=2)), axis=1)


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingRange:
    class_frames: dict[str, float]
    """Each class's median length."""
    heights: list[float]
    """Each joint's mean height above the body's middle."""
    usual_bones: list[list[float]]
    """A short and a long length of each bone."""
    least_frames: int
    most_frames: int | None
    least_motion: float
    most_unseen: float
    most_tilt: float
    most_misfit: float

    @classmethod
    def of(
        cls, clips: Iterable[np.ndarray], labels: Sequence[str], layout: Layout, windowed: bool
    ) -> "TrainingRange":
        """The limits lie well beyond the usual clips, and further the fewer clips there are.

        A `windowed` model cuts clips up itself, so that none is too long for it.
        """
        doubt = 100 / len(labels)
        names = np.array(labels)
        classes = {name: names == name for name in dict.fromkeys(labels)}

        def usual(values: np.ndarray) -> tuple[float, float]:
            """The extremes over the classes, so that a rare class counts and a stray clip not."""
            ends = [np.nanquantile(values[own], (0.03, 0.97)) for own in classes.values()]
            return float(np.nanmin(ends)), float(np.nanmax(ends))

        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            seen = _measure(clips, layout)
            heights = seen.poses[..., 1]
            heights = np.nan_to_num(np.nanmean(heights, axis=(0, 1)))
            bones = np.nanquantile(seen.bones, (0.1, 0.9), axis=(0, 1)).reshape(2, -1)
            shortest, longest = usual(seen.frames)
            tilts = seen.tilt(heights)
            steepest = usual(tilts)[1]
            tilt = steepest + 20 + (0.25 + doubt) * (steepest - float(np.nanmedian(tilts)))
            inverted = tilts > _NEARLY_INVERTED
            if inverted.mean() < 0.01 and all(inverted[o].mean() < 0.3 for o in classes.values()):
                tilt = min(tilt, _INVERTED)
            return cls(
                class_frames={n: float(np.median(seen.frames[own])) for n, own in classes.items()},
                heights=heights.tolist(),
                usual_bones=bones.tolist(),
                least_frames=int(max(shortest / (4 + doubt), min(shortest, 2))),
                most_frames=None if windowed else int(longest * (4 + doubt)),
                least_motion=usual(seen.motion)[0] / (2.2 + 2 * doubt),
                most_unseen=usual(seen.unseen)[1] * (1.25 + doubt) + _LEAST_UNSEEN,
                most_tilt=max(tilt, _LEAST_TILT),
                most_misfit=max(usual(seen.misfit(bones))[1] * 1.5 * (1 + doubt), _LEAST_MISFIT),
            )

    def objections(self, clips: Sequence[np.ndarray], layout: Layout) -> list[str]:
        """For each cleaned clip, why it cannot be judged and what to do, or else ""."""
        if not clips:
            return []
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            seen = _measure(clips, layout)
            misfit = seen.misfit(np.array(self.usual_bones))
            tilt = seen.tilt(np.array(self.heights))
        measures = zip(seen.frames, seen.unseen, misfit, tilt, seen.motion, strict=True)
        return [self._objection(layout, *own) for own in measures]

    def _objection(
        self, layout: Layout, frames: int, unseen: float, misfit: float, tilt: float, motion: float
    ) -> str:
        if frames < self.least_frames:
            return (
                f"It is too short, at {frames} frame{'s' * int(frames > 1)}. "
                f"{self._usual_length}. Give the whole action, with frames as the first axis."
            )
        if self.most_frames and frames > self.most_frames:
            return (
                f"It is too long to be one action, at {frames:,} frames. {self._usual_length}. "
                "Cut it into actions, or use `predict --timeline`."
            )
        if unseen > self.most_unseen + 1e-6:
            return (
                f"{unseen:.0%} of its joints are missing throughout, far more than in training. "
                "Record the whole body, or train on clips that lack the same joints."
            )
        if misfit > self.most_misfit:
            return (
                "Its bones have other proportions than in training, as when joints are in another "
                f"order or the axes in different units. Give the joints of {layout}, or declare "
                "the clip's own with --layout."
            )
        if tilt > self.most_tilt:
            return (
                f"The body is {tilt:.0f} degrees from upright, which it never was in training. "
                f"The model takes {layout.up} as the axis that points up. If another does, "
                "declare it with --layout: as `up` in the file, or as in ntu25:z or ntu25:-y."
            )
        if motion < self.least_motion:
            return (
                "It has almost no motion, and every class that the model knows has some. "
                "Give a clip of an action, or train with keeping still as a class."
            )
        return ""

    @property
    def _usual_length(self) -> str:
        return f"Training clips had about {np.median(list(self.class_frames.values())):.0f}"

    def save(self, folder: Path) -> None:
        facts = {"format": RANGE_FORMAT} | asdict(self)
        (folder / _FILE).write_text(json.dumps(facts), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "TrainingRange | None":
        """None for a model that was saved without one."""
        if not (folder / _FILE).exists():
            return None
        try:
            facts = json.loads((folder / _FILE).read_bytes())
            if facts.pop("format") <= RANGE_FORMAT:
                return cls(**facts)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"The model's {_FILE} is damaged: {error}") from error
        raise UserError(f"The model's {_FILE} has a newer format. Upgrade treesearch.")


def _measure(clips: Iterable[np.ndarray], layout: Layout) -> _Measures:
    remaining = iter(clips)
    batches = iter(lambda: list(islice(remaining, _BATCH_CLIPS)), [])
    parts = zip(*(_measure_batch(batch, layout) for batch in batches), strict=True)
    return _Measures(*map(np.concatenate, parts))


def _measure_batch(clips: list[np.ndarray], layout: Layout) -> tuple[np.ndarray, ...]:
    people = max(clip.shape[1] for clip in clips)
    points = prepare(clips, len(clips), layout, people, _FRAMES).astype(np.float32)
    seen = np.zeros((len(clips), people, len(layout.joints), 1), bool)
    for own, clip in zip(seen, clips, strict=True):
        own[: clip.shape[1], :, 0] = ~np.isnan(clip[..., 0]).all(axis=0)
    # Time goes first, so that NumPy sums over it quickly.
    points = np.where(seen, points.swapaxes(0, 1), np.nan)
    middles = np.nanmean(points, axis=3, keepdims=True)
    radii = np.sqrt(np.nanmean(_squared_lengths(points - middles), axis=3).mean(axis=0))[..., None]
    motion = np.sqrt(_squared_lengths(points - points.mean(axis=0)).mean(axis=0)) / radii
    starts, ends = np.array(layout.bones, int).reshape(-1, 2).T
    bones = np.sqrt(_squared_lengths(points[..., starts, :] - points[..., ends, :]))
    return (
        np.array([len(clip) for clip in clips]),
        np.nan_to_num(np.nanmax(motion, axis=(1, 2))),
        # Where nobody has a partner, each stands in for one, so that all batches have one shape.
        ((points - middles).mean(axis=0) / radii[..., None]).repeat(2 // people, axis=1),
        (np.sort(bones, axis=0)[_FRAMES // 2] / radii).repeat(2 // people, axis=1),
    )


def _squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...a,...a", vectors, vectors)
