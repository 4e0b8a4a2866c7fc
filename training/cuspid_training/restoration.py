"""A small GAN that doubles a radiograph's resolution and undoes blur, noise and compression."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import interpolate, l1_loss, softplus

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.cards import Restorer
from cuspid_ensemble.errors import InvalidLabels
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.augment import recompress
from cuspid_training.box_labels import images_in
from cuspid_training.job import Finished
from cuspid_training.loop import DEVICE
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import Recipe

_SCALE = 2
_PATCH = 64
_ADVERSARIAL_WEIGHT = 0.003  # Small, so that it sharpens edges and has little room to invent.


class RestorationGan(nn.Module):
    """Called, it is the generator. The critic is used in training only, and is not exported."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = _convolutions([1, 16, 16, 16, 16], stride=1)
        self.detail.append(nn.ConvTranspose2d(16, 1, 2 * _SCALE, _SCALE, _SCALE // 2))
        for weights in self.detail[-1].parameters():
            nn.init.zeros_(weights)
        self.critic = _convolutions([1, 16, 32, 64], stride=2).append(nn.Conv2d(64, 1, 1))

    def forward(self, small: Tensor) -> Tensor:
        enlarged = interpolate(small, scale_factor=_SCALE, mode="bilinear")
        restored: Tensor = enlarged + self.detail(small - 0.5)
        return restored if self.training else restored.clamp(0, 1)


class RestorationJob:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe, self.network = recipe, RestorationGan()
        files = [file for each in recipe.sets for file in images_in(data / each.folder)]
        val = [
            file for file in files if {"val", "valid", "test"} & set(file.relative_to(data).parts)
        ]
        self._train, self._val = (
            [load_picture(file, recipe.canvas.width * _SCALE) for file in part]
            for part in (sorted(set(files) - set(val)), val)
        )
        if not self._train or min(min(each.shape) for each in self._train) < _PATCH:
            raise InvalidLabels(
                f"{data} needs training images, each at least {_PATCH} pixels a side."
            )

    def loss(self, rng: Generator) -> Tensor:
        """Both players' losses in one sum; each reaches only its own weights."""
        small, sharp = (each.to(DEVICE) for each in _pairs(self._train, self._recipe.batch, rng))
        restored, critic = self.network(small), self.network.critic
        frozen = {name: weight.detach() for name, weight in critic.named_parameters()}
        fooling = softplus(-functional_call(critic, frozen, restored)).mean()
        judging = softplus(critic(restored.detach())).mean() + softplus(-critic(sharp)).mean()
        return l1_loss(restored, sharp) + _ADVERSARIAL_WEIGHT * (fooling + judging)

    @torch.no_grad()
    def finish(self) -> Finished:
        canvas, validation = self._recipe.canvas, {}
        if self._val:
            small, sharp = _pairs(self._val, 256, np.random.default_rng(0))
            plain = interpolate(small, scale_factor=_SCALE, mode="bicubic")
            for name, result in (("psnr", self.network(small)), ("psnr_bicubic", plain)):
                validation[name] = float(-10 * (result - sharp).square().mean().log10())
        output = Restorer(width=canvas.width * _SCALE, height=canvas.height * _SCALE)
        return Finished(FromPixels(self.network), output, validation)


def _convolutions(widths: list[int], stride: int) -> nn.Sequential:
    pairs = ((nn.Conv2d(a, b, 3, stride, 1), nn.LeakyReLU(0.1)) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


def _pairs(images: list[Grey], count: int, rng: Generator) -> tuple[Tensor, Tensor]:
    """Spoiled half-size patches, and the patches that they were made from."""
    small, sharp = [], []
    for index in rng.integers(len(images), size=count):
        y, x = rng.integers(np.subtract(images[index].shape, _PATCH - 1))
        sharp.append(images[index][y : y + _PATCH, x : x + _PATCH])
        blurred = cv2.GaussianBlur(sharp[-1], (0, 0), rng.uniform(0.2, 1.6))
        half = cv2.resize(blurred, (_PATCH // _SCALE,) * 2, interpolation=cv2.INTER_AREA)
        noisy = (half + rng.normal(0, rng.uniform(0, 5), half.shape)).clip(0, 255).astype(np.uint8)
        small.append(recompress(noisy, int(rng.integers(50, 101))))
    return torch.from_numpy(np.array(small)[:, None]) / 255, torch.from_numpy(
        np.array(sharp)[:, None]
    ) / 255
