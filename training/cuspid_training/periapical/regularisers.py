"""The paper's 18 regularisers: a penalty on the weights, scaled by a statistic of the answers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

_L1_SHARE = 0.5

PENALTIES: dict[str, Callable[[Tensor], Tensor]] = {
    "lasso": lambda w: w.abs().sum(),
    "ridge": lambda w: w.square().sum(),
    "elastic_net": lambda w: _L1_SHARE * w.abs().sum() + (1 - _L1_SHARE) / 2 * w.square().sum(),
}
STATISTICS: dict[str, Callable[[Tensor], Tensor]] = {
    "entropy": lambda p: torch.special.entr(p).sum(dim=1),
    "energy": lambda p: p.square().sum(dim=1),
    "rms": lambda p: p.square().mean(dim=1).sqrt(),
}
# The paper's equations divide by the sum, which would leave probabilities as they are and make
# the last nine the first nine. Its discussion says softmax.
NORMALISATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda p: p,
    "softmax": lambda p: p.softmax(dim=1),
}
REGULARISERS = dict(enumerate(itertools.product(NORMALISATIONS, STATISTICS, PENALTIES), start=1))
"""By the paper's numbers."""


def regularise(number: int, probabilities: Tensor, weights: Iterable[Tensor]) -> Tensor:
    """The term to add to the loss, for a base strength of 1.

    The statistic takes no gradient: the network could otherwise shed the penalty by hedging.
    """
    normalisation, statistic, penalty = REGULARISERS[number]
    shares = NORMALISATIONS[normalisation](probabilities.detach())
    scale = STATISTICS[statistic](shares).mean() / math.log(shares.shape[1])
    return scale * torch.stack([PENALTIES[penalty](each) for each in weights]).sum()
