"""Fixed descriptors of a clip, for a linear model. They need no training by gradients.

Three series are described: the joints about the centre, the bones' directions, and the
distances between joints. Each gets three descriptors:

- the mean, spread and speed over the whole clip, its halves and its quarters;
- random dilated convolutions, pooled much as in MultiRocket (Tan et al., 2022);
- the matrix logarithm of the second moments of its principal components and of time.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional

from trainables.augmentation import facing
from trainables.graph import Skeleton, parents

Arrays = dict[str, Tensor]

_FRAMES = 32
_MOST_CHANNELS = 200
_KERNELS, _TAPS, _MIXED_CHANNELS, _LONGEST_DILATION = 384, 9, 4, 4
_COMPONENTS, _TIME_WAVES = 64, 4
# Differences are small beside positions, and count this many times.
_SPEED_WEIGHT = 3.0
# Second moments below this are noise, and the logarithm is flat there.
_NOISE = 0.05
# Of each series' three descriptors. The last is the best alone.
_SHARES = (1 / 12, 1 / 12, 1 / 6)
_BATCH_CLIPS = {"cpu": 32, "cuda": 512}
# A product with so few columns is several times slower than its transpose.
_FEW_CLIPS = 4


def logarithms_by_eigenvectors(stacks: Sequence[Tensor]) -> list[Tensor]:
    """log(I + RᵀR) of each matrix R in some stacks, from the eigenvectors of the smaller RRᵀ."""
    logarithms = []
    for rows in stacks:
        values, vectors = torch.linalg.eigh(rows @ rows.mT)
        values = values.clamp(min=1e-4)
        roots = (vectors * (values.log1p() / values).sqrt()[:, None]).mT @ rows
        logarithms.append(roots.mT @ roots)
    return logarithms


@dataclass(frozen=True)
class Descriptors:
    skeleton: Skeleton
    arrays: Mapping[str, Tensor]
    """The random draws, and means and scales over training clips. None describes one clip."""
    logarithms: Callable[[Sequence[Tensor]], list[Tensor]] = logarithms_by_eigenvectors

    @classmethod
    def fitted(
        cls, skeleton: Skeleton, clips: Tensor, face_forward: bool = False
    ) -> "Descriptors":
        """`clips` are a sample of the training clips. No label is read.

        The bones always face forward. With `face_forward`, the joints do too.
        """
        random = torch.Generator().manual_seed(0)
        points = skeleton.people * skeleton.joints
        pairs = torch.triu_indices(points, points, 1)
        arrays = {
            "face_forward": torch.tensor(face_forward),
            "pairs": pairs[:, torch.randperm(pairs.shape[1], generator=random)[:_MOST_CHANNELS]],
            "channels": torch.randperm(points * skeleton.dimensions, generator=random)[
                :_MOST_CHANNELS
            ],
        }
        every_series = cls(skeleton, arrays)._series(resampled(clips))
        for number, series in enumerate(every_series):
            own = _drawn_kernels(series, random) | _principal_axes(series)
            arrays |= {f"{number}.{name}": array for name, array in own.items()}
        unscaled = cls(skeleton, arrays)
        batches = list(map(unscaled._blocks, resampled(clips).split(_BATCH_CLIPS["cpu"])))
        blocks = [torch.cat(parts) for parts in zip(*batches, strict=True)]
        spreads = [block.std(dim=0, correction=0) for block in blocks]
        scales = [
            torch.ones_like(spread) if n % 3 == 2 else 1 / (spread + 0.01 * spread.mean() + 1e-8)
            for n, spread in enumerate(spreads)
        ]
        centers = [block.mean(dim=0) for block in blocks]
        return cls(skeleton, arrays | {"center": torch.cat(centers), "scale": torch.cat(scales)})

    def __call__(self, clips: Tensor) -> Tensor:
        """(clips, features) of `resampled` clips. Each row has a length of 1."""
        features = clips.new_empty(len(clips), len(self.arrays["center"]))
        size = _BATCH_CLIPS["cpu" if clips.is_cpu else "cuda"]
        for some, out in zip(clips.split(size), features.split(size), strict=True):
            blocks = self._blocks(some)
            torch.cat(blocks, dim=1, out=out).sub_(self.arrays["center"]).mul_(
                self.arrays["scale"]
            )
            for n, block in enumerate(out.split([block.shape[1] for block in blocks], dim=1)):
                block *= _SHARES[n % 3] ** 0.5 / block.norm(dim=1, keepdim=True).clamp(min=1e-6)
        return features

    def _series(self, clips: Tensor) -> list[Tensor]:
        """Each (clips, frames, channels)."""
        center, channels = self.skeleton.center, self.arrays["channels"]
        joints = clips - clips[:, :, :, center, None]
        joints[:, :, :, center] = clips[:, :, :, center]
        bones = clips - clips.index_select(3, self._parents)
        if self.skeleton.dimensions == 3:
            turn = facing(clips, self.skeleton)
            bones = (bones.flatten(1, 3) @ turn).view(bones.shape)
            if self._face_forward:
                joints = (joints.flatten(1, 3) @ turn).view(joints.shape)
        # With the axes ahead of the joints, these sums run along whole rows.
        points, bones = clips.flatten(2, 3).mT.contiguous(), bones.flatten(2, 3).mT.contiguous()
        directions = bones * bones.square().sum(dim=2, keepdim=True).clamp(min=1e-6).rsqrt()
        return [
            joints.flatten(2).index_select(2, channels),
            directions.flatten(2).index_select(2, channels),
            (points @ self._differences).square().sum(dim=2).sqrt(),
        ]

    def _blocks(self, clips: Tensor) -> list[Tensor]:
        statistics, convolutions, rows = [], [], []
        for series, own in zip(self._series(clips), self._by_series, strict=True):
            speeds = series.diff(dim=1, append=series[:, -1:])
            statistics.append(_statistics(series, speeds, own["windows"]))
            convolutions.append(_pooled_convolutions(series, own))
            rows.append(_moment_rows(series, speeds, own))
        moments = map(_upper_triangle, self.logarithms(rows), self._by_series)
        return list(chain.from_iterable(zip(statistics, convolutions, moments, strict=True)))

    @cached_property
    def _parents(self) -> Tensor:
        return torch.from_numpy(parents(self.skeleton)).to(self.arrays["pairs"].device)

    @cached_property
    def _differences(self) -> Tensor:
        """(points, pairs). A product with it is ten times as fast as picking each pair's ends."""
        one, other = functional.one_hot(
            self.arrays["pairs"], self.skeleton.people * self.skeleton.joints
        )
        return (one - other).T.float().contiguous()

    @cached_property
    def _face_forward(self) -> bool:
        return bool(self.arrays["face_forward"])

    @cached_property
    def _by_series(self) -> list[Arrays]:
        own = [
            {name[2:]: array for name, array in self.arrays.items() if name.startswith(f"{n}.")}
            for n in range(3)
        ]
        return [arrays | _constants(arrays) for arrays in own]


def resampled(clips: Tensor, start: float = 0.0, length: float = 1.0) -> Tensor:
    """A part of each stored clip, in the descriptors' number of frames."""
    last = clips.shape[1] - 1
    times = (start + length * torch.linspace(0, 1, _FRAMES, device=clips.device)) * last
    before = times.long().clamp(max=last - 1)
    weights = (times - before)[:, None, None, None]
    return torch.lerp(clips[:, before].float(), clips[:, before + 1].float(), weights)


def _constants(own: Arrays) -> Arrays:
    """What one series needs beside its stored arrays, on their device."""
    frames, size = torch.arange(_FRAMES), len(own["origin"]) + _TIME_WAVES
    parts = [functional.one_hot(frames * count // _FRAMES) for count in (1, 2, 4)]
    phases = torch.pi * (frames[:, None] + 0.5) / _FRAMES * torch.arange(_TIME_WAVES)
    one, other = torch.triu_indices(size, size)
    bands = _bands(own["taps"].cpu(), own["dilations"].cpu())
    constants = {
        "bands": bands,
        "turned_bands": bands.mT.contiguous(),
        "windows": functional.normalize(torch.cat(parts, 1).T.float(), p=1),
        "times": torch.linspace(-1, 1, _FRAMES),
        "waves": 2**0.5 * phases.cos(),
        "triangle": one * size + other,
        "triangle_weights": torch.where(one == other, 1.0, 2**0.5),
    }
    return {name: constant.to(own["taps"].device) for name, constant in constants.items()}


def _statistics(series: Tensor, speeds: Tensor, windows: Tensor) -> Tensor:
    series = series - (level := series.mean(dim=1, keepdim=True))
    means = windows @ series
    spreads = (windows @ series.square() - means.square()).clamp(min=0).sqrt()
    return torch.cat([means + level, spreads, windows @ speeds.abs()], dim=1).flatten(1)


def _drawn_kernels(series: Tensor, random: torch.Generator) -> Arrays:
    channels = torch.randint(series.shape[2], (_KERNELS, _MIXED_CHANNELS), generator=random)
    spread = series.flatten(0, 1).std(dim=0)
    mix = (
        torch.randn(channels.shape, generator=random)
        / (spread + 0.1 * spread.mean() + 1e-8)[channels]
    )
    taps = torch.randn(_KERNELS, _TAPS, generator=random)
    taps[_KERNELS // 4 :] -= taps[_KERNELS // 4 :].mean(
        dim=1, keepdim=True
    )  # These see change alone.
    dilations = torch.randint(1, _LONGEST_DILATION + 1, (_KERNELS,), generator=random)
    kernels = {"mixed": channels, "mix": mix, "taps": taps, "dilations": dilations}
    responses = _convolved(series[::4], kernels | {"bands": _bands(taps, dilations)}).flatten(1)
    # Each threshold is a random quantile of its kernel's responses.
    places = torch.randint(responses.shape[1], (_KERNELS, 1), generator=random)
    return kernels | {"thresholds": responses.gather(1, places)}


def _bands(taps: Tensor, dilations: Tensor) -> Tensor:
    """(kernels, frames, frames): each convolution as a matrix, with the clip's ends held."""
    offsets = dilations[:, None, None] * (torch.arange(_TAPS) - _TAPS // 2)
    sources = (torch.arange(_FRAMES)[:, None] + offsets).clamp(0, _FRAMES - 1)
    bands = torch.zeros(len(taps), _FRAMES, _FRAMES)
    return bands.scatter_add_(2, sources, taps[:, None].expand(sources.shape))


def _convolved(series: Tensor, own: Arrays) -> Tensor:
    """(kernels, frames, clips)"""
    by_channel = series.permute(2, 1, 0).reshape(series.shape[2], -1).contiguous()
    if torch.compiler.is_exporting():  # In ONNX the faster form would be a loop over kernels.
        mixed = (by_channel[own["mixed"]] * own["mix"][..., None]).sum(dim=1)
    else:
        mixed = functional.embedding_bag(
            own["mixed"], by_channel, per_sample_weights=own["mix"], mode="sum"
        )
    mixed = mixed.view(len(mixed), _FRAMES, -1)
    if len(series) <= _FEW_CLIPS and "turned_bands" in own:
        return (mixed.mT.contiguous() @ own["turned_bands"]).mT
    return own["bands"] @ mixed


def _pooled_convolutions(series: Tensor, own: Arrays) -> Tensor:
    """How much of the time each response is over its threshold, by how much, and when."""
    excess = _convolved(series, own).sub_(own["thresholds"][:, None]).relu_()
    # A steep ramp and not a step, so that no rounding error can flip a frame.
    over = (excess * 20).clamp_(max=1)
    count = over.sum(dim=1)
    when = own["times"] @ over
    pooled = torch.cat([count, excess.sum(dim=1), when])
    pooled[len(count) :] /= count.clamp(min=1).repeat(2, 1)
    return pooled.T


def _principal_axes(series: Tensor) -> Arrays:
    speeds = series.diff(dim=1, append=series[:, -1:])
    rows = torch.cat([series, _SPEED_WEIGHT * speeds], dim=2).flatten(0, 1)[::3]
    origin = rows.mean(dim=0)
    variances, axes = torch.linalg.eigh(((rows - origin).T @ (rows - origin) / len(rows)).double())
    variances = variances[-_COMPONENTS:].clamp(min=0) + 1e-12
    # Half way to whitened, with a mean square of 1.
    scales = (variances + 1e-4 * variances[-1]) ** -0.25
    axes = (axes[:, -_COMPONENTS:] * scales / (variances * scales**2).mean().sqrt()).float()
    return {"axes": axes, "origin": origin @ axes}


def _moment_rows(series: Tensor, speeds: Tensor, own: Arrays) -> Tensor:
    """R, such that RᵀR is the second moments in units of the noise."""
    components = torch.cat([series, _SPEED_WEIGHT * speeds], dim=2) @ own["axes"] - own["origin"]
    waves = own["waves"].expand(len(series), -1, -1)
    return torch.cat([components, waves], dim=2) / (_FRAMES * _NOISE) ** 0.5


def _upper_triangle(matrices: Tensor, own: Arrays) -> Tensor:
    return matrices.flatten(1).index_select(1, own["triangle"]) * own["triangle_weights"]
