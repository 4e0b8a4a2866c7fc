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
_FOREIGN_OBJECT = sum(_SIZES[: list(HEADS).index("foreign_object")]) + 1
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
        self.local.bias.data[_FOREIGN_OBJECT] = -5  # Nearly every patch is clean.

    def logits(self, pixels: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        """Each head's logits, and what each patch says."""
        tokens = self.trunk(pixels * 2 - 1)
        patches = self.local(tokens[:, 1:]).float()
        # A stud fills one patch, which the mean over all patches would drown.
        logits = self.overall(tokens.mean(dim=1)).float() + patches.amax(dim=1)
        return torch.split(logits, _SIZES, dim=1), patches

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([head.softmax(dim=1) for head in self.logits(pixels)[0]], dim=1)


def quality_loss(
    model: QualityViT,
    canvases: Tensor,
    classes: Tensor,
    objects: Tensor,
    class_weights: Sequence[Tensor],
) -> Tensor:
    """Class-weighted cross-entropy, summed over the heads. Unknown labels teach nothing."""
    with mixed_precision():
        logits, patches = model.logits(canvases / 255)
    losses = [
        nn.functional.cross_entropy(
            head, truth, weights, ignore_index=UNKNOWN, reduction="sum", label_smoothing=0.03
        )
        for head, truth, weights in zip(logits, classes.T, class_weights, strict=True)
    ]
    side = model.trunk.patch_embed.patch_size
    located = _patch_loss(patches[..., _FOREIGN_OBJECT], objects[:, None], side)
    return (torch.stack(losses).sum() + located) / len(canvases)


def _patch_loss(logits: Tensor, objects: Tensor, side: tuple[int, int]) -> Tensor:
    """One label for a whole image says too little about a stud, so drawn objects also say where."""
    marked = nn.functional.avg_pool2d((objects > 0).float(), side).flatten(1) > 0.02
    clean = nn.functional.max_pool2d(objects.abs(), side).flatten(1) == 0
    missed = (nn.functional.softplus(-logits) * marked).sum(dim=1) / marked.sum(dim=1).clamp(min=1)
    imagined = nn.functional.softplus(logits.masked_fill(~clean, -30).logsumexp(dim=1))
    return (2 * missed + imagined).sum()
