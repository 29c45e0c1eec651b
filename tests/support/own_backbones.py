"""Backbones as a user would write them, with nothing of treesearch in them."""

from torch import nn


class Recurrent(nn.Module):
    def __init__(self, people, joints, axes, width=16):
        super().__init__()
        self.norm = nn.BatchNorm1d(people * joints * axes)
        self.dropout = nn.Dropout(0.1)
        self.gru = nn.GRU(people * joints * axes, width, batch_first=True)
        self.old_head = nn.Linear(width, 60)

    def forward(self, clips):
        frames = self.norm(clips.flatten(2).mT).mT
        return self.gru(self.dropout(frames))[0].mean(dim=1)


class NeedsMore(Recurrent):
    def __init__(self, secret):
        super().__init__(secret, 1, 1)


class Unpooled(nn.Identity):
    pass
