"""The comparator as PyTorch trains it. `match.comparator.compare` runs the same layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rangeguard.detectors.match.comparator import ATTENTION_HEADS, CONTEXT, PLANES


class Comparator(nn.Module):
    def __init__(self, narrow: int = 48, wide: int = 80) -> None:
        super().__init__()

        def filters(inputs: int, outputs: int, stride: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, (1, 2 + stride), (1, stride), (0, 1))

        self.first, self.fine = filters(PLANES, narrow, 2), filters(narrow, narrow, 1)
        self.down, self.middle = filters(narrow, wide, 2), filters(wide, wide, 1)
        self.coarse = filters(wide, wide, 2)
        pooled = (ATTENTION_HEADS + 1) * (wide - ATTENTION_HEADS) + narrow + CONTEXT
        self.single, self.joint = nn.Linear(pooled, 96), nn.Linear(2 * 96, 48)
        self.verdict = nn.Linear(48, 1)

    def forward(self, planes: Tensor, context: Tensor) -> Tensor:
        """(2 n, PLANES, 1, cells) and (2 n, CONTEXT) to log odds, (n, 2)."""
        fine = self.fine(self.first(planes).relu_()).relu_()
        maps = self.down(fine).relu_()
        coarse = self.coarse((self.middle(maps) + maps).relu_())[:, :, 0].mT
        values, attention = coarse[..., ATTENTION_HEADS:].relu(), coarse[..., :ATTENTION_HEADS]
        attended = (attention.mT.softmax(2) @ values).flatten(1)
        pooled = torch.cat([attended, values.max(1)[0], fine.mean((2, 3)), context], 1)
        single = self.single(pooled).relu_().unflatten(0, (-1, 2))
        joint = self.joint(torch.cat([single, single.flip(1)], 2)).relu_()
        odds: Tensor = self.verdict(joint)[..., 0]
        return odds


def loss(odds: Tensor, is_known: Tensor, is_own: Tensor) -> Tensor:
    """Of worlds x profiles x 2 log odds: name the type or none; rank a world's strangers last.

    A library sets its own threshold, so the ranking within a world matters most.
    """
    known = odds.logsumexp(2)
    is_pair = is_known[:, :, None] & ~is_known[:, None, :]
    ranking = (F.softplus(known[:, None, :] - known[:, :, None]) * is_pair).sum() / is_pair.sum()
    # With no candidate of its own, a profile belongs with the strangers here.
    own = torch.where(is_own.any(2), (odds - 1e4 * ~is_own).logsumexp(2), 0)
    return ranking + 0.5 * (F.softplus(known) - own).mean()
