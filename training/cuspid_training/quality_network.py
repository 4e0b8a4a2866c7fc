"""One ViT trunk with a head for each quality check."""

from __future__ import annotations

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.panoramic.checks import HEADS
from cuspid_training.loop import mixed_precision
from cuspid_training.quality_data import UNKNOWN

_SIZES = [len(classes) for classes in HEADS.values()]
_KEPT_BLOCKS = 9  # The last blocks are the most specific to ImageNet, and cost time and bytes.


class QualityViT(nn.Module):
    """Pixels from 0 to 1 in; each head's class probabilities out, one head after another."""

    def __init__(self, architecture: str, canvas: Canvas, pretrained: bool) -> None:
        super().__init__()
        self.trunk = timm.create_model(
            architecture,
            pretrained=pretrained,
            img_size=(canvas.height, canvas.width),
            in_chans=1,
            num_classes=0,
            global_pool="",
            drop_path_rate=0.1,
        )
        self.trunk.blocks = self.trunk.blocks[:_KEPT_BLOCKS]
        self.overall, self.local = (nn.Linear(self.trunk.num_features, sum(_SIZES)) for _ in "12")
        nn.init.zeros_(self.overall.weight)
        nn.init.normal_(self.local.weight, std=0.01)

    def logits(self, pixels: Tensor) -> Sequence[Tensor]:
        tokens = self.trunk(pixels * 2 - 1)
        # A stud fills one patch, which the mean over all patches would drown.
        logits: Tensor = self.overall(tokens.mean(dim=1)) + self.local(tokens).amax(dim=1)
        return torch.split(logits.float(), _SIZES, dim=1)

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([head.softmax(dim=1) for head in self.logits(pixels)], dim=1)


def quality_loss(
    model: QualityViT, canvases: Tensor, classes: Tensor, class_weights: Sequence[Tensor]
) -> Tensor:
    """Class-weighted cross-entropy, summed over the heads. Unknown labels teach nothing."""
    with mixed_precision():
        logits = model.logits(canvases / 255)
    losses = [
        nn.functional.cross_entropy(
            head, truth, weights, ignore_index=UNKNOWN, reduction="sum", label_smoothing=0.03
        )
        for head, truth, weights in zip(logits, classes.T, class_weights, strict=True)
    ]
    return torch.stack(losses).sum() / len(canvases)
