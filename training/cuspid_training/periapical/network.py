"""VGG16 with a dense head, and Grad-CAM as part of its forward pass."""

from __future__ import annotations

import math

import torch
from pydantic import BaseModel, ConfigDict, Field
from timm.models.vgg import VGG, cfgs
from torch import Tensor, nn

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.errors import InvalidOptions
from cuspid_training.periapical.regularisers import REGULARISERS
from cuspid_training.pretrained import timm_model

CELL = 16
_HIDDEN = 128


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    regulariser: int = Field(default=13, ge=0, le=len(REGULARISERS))
    """By the paper's number; 0 for none."""
    strength: float = Field(default=1e-5, ge=0)
    narrowing: int = Field(default=1, ge=1, le=16)
    """Divides every layer's channels, for quick trials."""


class Lesions(nn.Module):
    """Pixels from 0 to 1 in; two class probabilities and the lesion's heat map out."""

    def __init__(self, canvas: Canvas, options: Options, weights: str | None = None) -> None:
        super().__init__()
        if canvas.width % CELL or canvas.height % CELL or (weights and options.narrowing > 1):
            raise InvalidOptions(
                f"The canvas's sides must be multiples of {CELL}, and a narrowed VGG16 takes no "
                "ImageNet weights."
            )
        layers = [n if n == "M" else n // options.narrowing for n in cfgs["vgg16"]]
        # From random weights, 13 layers with no normalisation often learn nothing. It starts as
        # the identity, which suits ImageNet's weights, and every target folds it away.
        vgg = VGG(layers, in_chans=1, mlp_ratio=0.002, norm_layer=nn.BatchNorm2d)
        self.trunk = vgg.features[:-1].requires_grad_(not weights)
        if weights:
            learnt = timm_model("vgg16", weights).features
            for ours, theirs in zip(*map(_convolutions, (self.trunk, learnt)), strict=True):
                ours.load_state_dict(theirs.state_dict())
        self.cells = (canvas.height // CELL, canvas.width // CELL)
        self.hidden = nn.Linear(layers[-2], _HIDDEN)
        self.last = nn.Linear(_HIDDEN, 2)

    def maps(self, pixels: Tensor) -> Tensor:
        """Of the last convolution."""
        maps: Tensor = self.trunk((pixels - 0.7) / 0.15)  # Enhanced slices are mostly bright.
        return maps

    def head(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the hidden layer's values.

        The paper flattens the maps. Grad-CAM averages over places, so it then lights up whatever
        shares a feature with the lesion; averaging here too keeps it faithful.
        """
        hidden = self.hidden(maps.mean(dim=(2, 3))).relu()
        return self.last(nn.functional.dropout(hidden, 0.5, self.training)), hidden

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.maps(pixels)
        logits, hidden = self.head(maps)
        # Grad-CAM weighs each map by the mean gradient of the lesion's margin over its cells.
        # Every cell has the same gradient, which needs only the dense layers' weights.
        at_hidden = (hidden > 0).to(hidden.dtype) * (self.last.weight[1] - self.last.weight[0])
        importance = at_hidden @ self.hidden.weight / math.prod(self.cells)
        heat = (importance[:, None] @ maps.flatten(2)).flatten(1).relu()
        return torch.cat([logits.softmax(dim=1), heat], dim=1)


def _convolutions(layers: nn.Sequential) -> list[nn.Module]:
    return [each for each in layers if isinstance(each, nn.Conv2d)]
