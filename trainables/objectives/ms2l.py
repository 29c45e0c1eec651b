"""The three self-supervised losses of MS²L (Lin et al., 2020), equations 4-6 of the paper.

They are means in natural logarithms, not the paper's sums, so that equal weights are a fair
start. The decoder, the projection head and the temperature are not in the paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.network import Network, present

ORDERS = tuple(permutations(range(3)))
VIEWS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Ms2l:
    motion_weight: float = 1.0
    jigsaw_weight: float = 1.0
    contrastive_weight: float = 1.0
    temperature: float = 1.0
    """1 is the paper's equation 6."""
    mask_ratio: float = 0.3
    """The share of frames, at the end, that the motion task hides."""
    fade_share: float = 0.0
    """Above 0, the loss moves from MS²L to the labels over this share of training."""


def motion_loss(predicted: Tensor, hidden_frames: Tensor, people: Tensor) -> Tensor:
    """Equation 4: the squared error on the hidden frames of the (batch, people) present."""
    errors = (predicted - hidden_frames).square().mean(dim=(1, 3, 4))
    return (errors * people).sum() / people.sum().clamp(min=1)


def jigsaw_loss(logits: Tensor, orders: Tensor) -> Tensor:
    """Equation 5."""
    return functional.cross_entropy(logits, orders)


def contrastive_loss(projections: Tensor, temperature: float) -> Tensor:
    """Equation 6: each of (views, batch, width) is nearest to the mean of its own clip's views."""
    views, batch, _ = projections.shape
    centers = functional.normalize(projections.mean(dim=0), dim=-1)
    similarity = functional.normalize(projections, dim=-1).flatten(0, 1) @ centers.T
    own_clip = torch.arange(batch, device=projections.device).repeat(views)
    return functional.cross_entropy(similarity / temperature, own_clip)


def shuffle_thirds(clips: Tensor, orders: Tensor) -> Tensor:
    """Put each clip's thirds in its row of `orders`. Frames left over stay at the end."""
    third = clips.shape[1] // 3
    thirds = clips[:, : 3 * third].unflatten(1, (3, third))
    rows = torch.arange(len(clips), device=clips.device)[:, None]
    shuffled = thirds[rows, orders].flatten(1, 2)
    return torch.cat([shuffled, clips[:, 3 * third :]], dim=1)


class Pretext(nn.Module):
    """A head for each task: one shared head could not both see and ignore the frames' order."""

    orders: Tensor

    def __init__(self, network: Network, settings: Ms2l) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("orders", torch.tensor(ORDERS), persistent=False)
        frames, width, body = network.architecture.frames, network.channels, network.skeleton
        self.hidden_frames = min(max(round(frames * settings.mask_ratio), 1), frames - 1)
        joints_per_node = network.architecture.people(body) * body.joints // network.nodes
        self.motion = _perceptron(width, joints_per_node * self.hidden_frames * body.dimensions)
        self.jigsaw = _perceptron(network.head.in_features, len(ORDERS))
        self.projection = _perceptron(network.head.in_features, width)

    def forward(
        self, network: Network, views: Sequence[Tensor], generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """The pooled features of the first view, and the weighted sum of the losses.

        `views` are three augmentations of the same clips. The first stays whole, the second is
        masked and the third shuffled.
        """
        clips, to_mask, to_shuffle = views
        settings, batch, people = self.settings, len(clips), present(clips)
        orders = torch.randint(len(ORDERS), (batch,), generator=generator, device=clips.device)
        seen, tail = to_mask[:, : -self.hidden_frames], to_mask[:, -self.hidden_frames :]
        masked = torch.cat([seen, torch.zeros_like(tail)], dim=1)
        shuffled = shuffle_thirds(to_shuffle, self.orders[orders])
        hidden = network.encode(torch.cat([clips, masked, shuffled]))
        features = network.pool(hidden, people.repeat(VIEWS, 1)).unflatten(0, (VIEWS, batch))
        steps = self.motion(hidden[:, batch : 2 * batch].mean(dim=0))
        steps = steps.view(batch, *tail.shape[2:4], self.hidden_frames, -1).movedim(3, 1)
        loss = (
            settings.motion_weight * motion_loss(seen[:, -1:] + steps, tail, people)
            + settings.jigsaw_weight * jigsaw_loss(self.jigsaw(features[2]), orders)
            + settings.contrastive_weight
            * contrastive_loss(self.projection(features), settings.temperature)
        )
        return features[0], loss


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, inputs), nn.ReLU(), nn.Linear(inputs, outputs))
