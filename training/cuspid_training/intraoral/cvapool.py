"""Common Vector pooling."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_DOUBLINGS = 20
_TINY = 1e-6


class CVAPool(nn.Module):
    """What is left of a map's feature vectors once the span of their differences is taken out.

    Gram-Schmidt divides by the length of each new direction, which is zero for dependent vectors.
    This projects by a Newton-Schulz iteration on the differences' Gram matrix instead: it needs
    only matrix products, and fades out directions under a thousandth of the whole.
    """

    def forward(self, features: Tensor) -> Tensor:
        """(batch, channels, ...) to (batch, channels)."""
        with torch.autocast(features.device.type, enabled=False):
            vectors = features.flatten(2).to(torch.promote_types(features.dtype, torch.float32))
            mean = vectors.mean(dim=2, keepdim=True)
            differences = vectors - mean
            # Row by row: the Gram matrix, and beside it each difference's product with the mean.
            system = differences.transpose(1, 2) @ torch.cat([differences, mean], dim=2)
            # The floor keeps mere rounding between equal vectors from counting as a direction.
            floor = 1e-3 * (mean * mean).sum(dim=1, keepdim=True) + _TINY
            system = system / ((differences * differences).sum(dim=(1, 2), keepdim=True) + floor)
            for _ in range(_DOUBLINGS):
                system = system + system - system[:, :, :-1] @ system
            return (mean - differences @ system[:, :, -1:]).flatten(1)
