"""An EfficientNet with CVApool in place of its average pooling."""

from __future__ import annotations

from typing import Literal

import timm
import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from cuspid_ensemble.errors import InvalidOptions
from cuspid_training.intraoral.cvapool import CVAPool
from cuspid_training.pretrained import timm_model

ACTIVATIONS = {
    "swish": nn.SiLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu6": nn.ReLU6,
    "mish": nn.Mish,
    "softplus": nn.Softplus,
    "selu": nn.SELU,
    "hardswish": nn.Hardswish,
    "none": nn.Identity,
}


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    pooling: Literal["cva", "average"] = "cva"
    activation: str = Field(default="swish", pattern=f"^({'|'.join(ACTIVATIONS)})$")
    """Just before the pooling."""


class Conditions(nn.Module):
    """Pixels from 0 to 1 in, class probabilities out."""

    def __init__(
        self, architecture: str, classes: int, options: Options, weights: str | None = None
    ) -> None:
        super().__init__()
        if "efficientnet" not in architecture or not timm.is_model(architecture):
            raise InvalidOptions(
                f"{architecture} is not one of timm's EfficientNets, such as efficientnet_b1, "
                "efficientnet_b2, efficientnet_b3 or tf_efficientnetv2_s."
            )
        self.trunk = timm_model(architecture, weights, num_classes=0)
        self.trunk.bn2.act = ACTIVATIONS[options.activation]()
        self.trunk.to(memory_format=torch.channels_last)
        average = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.exact = CVAPool() if options.pooling == "cva" else average  # See `cards.EXACT`.
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(self.trunk.num_features, classes))

    def pooled(self, pixels: Tensor) -> Tensor:
        pooled: Tensor = self.exact(self.trunk.forward_features((pixels - 0.45) / 0.225))
        return pooled

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.softmax(self.head(self.pooled(pixels)), dim=1)
