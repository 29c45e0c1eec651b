"""A peer of `search`: MMAction2's ST-GCN++. It prints its test errors.

The recipe is that of its NTU configuration on one device: joints, batches of 16, SGD with Nesterov
momentum, and a cosine from 0.1, here stretched over the time given. It samples 32 frames and not
100, since these clips are short, and so trains for three times the epochs.
"""

import math
import sys
import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.stgcn import mmaction_models

_BATCH, _FRAMES, _RATE = 16, 32, 0.1


def errors(path: str, seconds: float, seed: int) -> int:
    arrays = np.load(path)
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    # As (clips, people, frames, joints, axes).
    train, test = (torch.tensor(arrays[n]).float().transpose(1, 2) for n in ("train", "test"))
    labels = torch.tensor(arrays["train_labels"])
    network = _network(train, arrays["parents"], int(arrays["center"]), int(labels.max()) + 1)
    optimizer = torch.optim.SGD(network.parameters(), _RATE, 0.9, weight_decay=5e-4, nesterov=True)
    start, batches = time.monotonic(), list[Tensor]()
    while (progress := (time.monotonic() - start) / seconds) < 1:
        batches = batches or list(torch.randperm(len(train)).split(_BATCH))
        rows = batches.pop()
        optimizer.param_groups[0]["lr"] = _RATE * (1 + math.cos(math.pi * progress)) / 2
        optimizer.zero_grad()
        functional.cross_entropy(network(_sampled(train[rows])), labels[rows]).backward()
        optimizer.step()
    with torch.inference_mode():
        scores = torch.cat([network.eval()(_sampled(clips)) for clips in test.split(_BATCH)])
    return int((scores.argmax(dim=1).numpy() != arrays["test_labels"]).sum())


def _network(clips: Tensor, parents: np.ndarray, center: int, classes: int) -> nn.Module:
    _, people, _, joints, axes = clips.shape
    inward = [(joint, int(parent)) for joint, parent in enumerate(parents) if joint != parent]
    models = mmaction_models()
    backbone = models.STGCN(
        {"layout": {"num_node": joints, "inward": inward, "center": center}, "mode": "spatial"},
        in_channels=axes,
        num_person=people,
        gcn_adaptive="init",
        gcn_with_res=True,
        tcn_type="mstcn",
    )
    backbone.init_weights()
    return nn.Sequential(backbone, models.GCNHead(classes, in_channels=256))


def _sampled(clips: Tensor) -> Tensor:
    """One frame at random from each of equal stretches of a clip."""
    stretch = clips.shape[2] // _FRAMES
    frames = stretch * torch.arange(_FRAMES) + torch.randint(stretch, (len(clips), _FRAMES))
    return clips.take_along_dim(frames[:, None, :, None, None], dim=2)


if __name__ == "__main__":
    path, seconds, seed = sys.argv[1:]
    print(errors(path, float(seconds), int(seed)))
