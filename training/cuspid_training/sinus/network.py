"""The paper's CNN-Transformer with Dynamic Spatial Attention, and its joint loss."""

from __future__ import annotations

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.errors import InvalidOptions

_CELL = 8
_HEADS = 2
_DROPOUT = 0.1


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: int = Field(default=64, ge=8, multiple_of=8)
    box_weight: float = Field(default=300, gt=0)
    """Of the box's squared error, against 1 for the class's cross-entropy."""


class SpatialAttention(nn.Module):
    """Each head scores every place from its own share of the channels, and reweighs that share."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scorer = nn.Parameter(nn.init.xavier_uniform_(torch.empty(_HEADS, channels // _HEADS)))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The reweighed tokens, and the weights: (batch, places, heads), which sum to 1."""
        shares = tokens.reshape(-1, tokens.shape[1], *self.scorer.shape)
        weights = (shares * self.scorer).sum(dim=3).softmax(dim=1)
        return (shares * weights[..., None]).flatten(2), weights


class _Encoder(nn.Module):
    """One Transformer block, normalised after each residual. PyTorch's own has no ONNX form."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project, self.merge = nn.Linear(channels, 3 * channels), nn.Linear(channels, channels)
        self.feed = nn.Sequential(
            nn.Linear(channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, channels)
        )
        self.first, self.second = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.drop, self._each = nn.Dropout(_DROPOUT), channels // _HEADS

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.project(tokens).reshape(-1, tokens.shape[1], 3, _HEADS, self._each)
        attended = nn.functional.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4))
        tokens = self.first(tokens + self.drop(self.merge(attended.transpose(1, 2).flatten(2))))
        mixed: Tensor = self.second(tokens + self.drop(self.feed(tokens)))
        return mixed


class EctopicTeeth(nn.Module):
    """Pixels from 0 to 1 in; the probabilities of normal, left and right, and a box, out."""

    places: Tensor

    def __init__(self, canvas: Canvas, options: Options) -> None:
        super().__init__()
        if canvas.width % _CELL or canvas.height % _CELL:
            raise InvalidOptions(f"The canvas's sides must be multiples of {_CELL}.")
        channels = options.channels
        self.blocks = nn.Sequential(_block(1, channels // 2, 2), _block(channels // 2, channels, 4))
        steps = (
            (torch.arange(n // _CELL) + 0.5) * _CELL / n for n in (canvas.width, canvas.height)
        )
        places = torch.stack(torch.meshgrid(*steps, indexing="xy"), dim=2).reshape(-1, 2)
        self.register_buffer("places", places.logit(), persistent=False)
        self.position = nn.Linear(2, channels)
        self.encoder, self.attention = _Encoder(channels), SpatialAttention(channels)
        self.side, self.box = nn.Linear(channels, 3), nn.Linear(channels, 4)
        nn.init.zeros_(self.box.weight)
        self.box.bias.data = torch.tensor([-0.2, -0.2, 0.2, 0.2])

    def tokens(self, pixels: Tensor) -> Tensor:
        local = self.blocks(pixels)
        tokens: Tensor = self.encoder(local.flatten(2).transpose(1, 2) + self.position(self.places))
        return tokens

    def heads(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The class logits and the box."""
        refined, weights = self.attention(tokens)
        summary = refined.sum(dim=1)
        # The box starts from where the attention lies, which a few hundred slices can teach.
        centre = (weights.mean(dim=2, keepdim=True) * self.places).sum(dim=1)
        return self.side(summary), (self.box(summary) + torch.cat([centre] * 2, dim=1)).sigmoid()

    def forward(self, pixels: Tensor) -> Tensor:
        logits, box = self.heads(self.tokens(pixels))
        return torch.cat([logits.softmax(dim=1), box], dim=1)


def joint_loss(
    logits: Tensor, boxes: Tensor, classes: Tensor, truth: Tensor, box_weight: float
) -> Tensor:
    """A normal slice has no box, so it teaches the class alone."""
    errors = (boxes - truth).square().mean(dim=1) * (classes > 0)
    located = errors.sum() / (classes > 0).sum().clamp(min=1)
    return nn.functional.cross_entropy(logits, classes) + box_weight * located


def _block(given: int, made: int, pool: int) -> nn.Module:
    """The paper attends over every pixel; pooling first leaves 64 times fewer tokens."""
    convolution = nn.Conv2d(given, made, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU(), nn.MaxPool2d(pool))
