"""GFP-GAN, and other restoration networks that spandrel knows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import spandrel
import torch
from torch import Tensor, nn

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Restorer
from cuspid_ensemble.errors import InvalidModel
from cuspid_export.sources.pickles import load_inert, weights_in
from cuspid_export.sources.source import Source
from cuspid_export.torch_onnx import FromPixels

_GFPGAN_LICENCE = "As its owner states. Parts of GFP-GAN are for non-commercial use only."


class _Grey(nn.Module):
    def __init__(self, network: Any, gfpgan: bool) -> None:
        super().__init__()
        self.network, self._gfpgan = network, gfpgan

    def forward(self, colour: Tensor) -> Tensor:
        if self._gfpgan:  # It works from -1 to 1. Its stored noise gives one image one result.
            restored = self.network(colour * 2 - 1, return_rgb=False, randomize_noise=False)[0]
            restored = (restored + 1) / 2
        else:
            restored = self.network(colour)
        return torch.clamp(restored.mean(dim=1, keepdim=True), 0, 1)


def load_restorer(path: Path) -> Source:
    weights = weights_in(load_inert(path))
    try:
        found = spandrel.ModelLoader().load_from_state_dict(weights)
    except (spandrel.UnsupportedModelError, RuntimeError, KeyError):
        raise InvalidModel(
            f"{path} is not a restoration network that spandrel knows. Give a GFP-GAN v1.2 or "
            "later, or make one with `cuspid train restore`."
        ) from None
    gfpgan = found.architecture.id == "GFPGAN"
    canvas = Canvas(width=512, height=512 if gfpgan else 256, fit="stretch", levels="as_is")
    output = Restorer(width=canvas.width * found.scale, height=canvas.height * found.scale)
    module = FromPixels(_Grey(found.model.eval(), gfpgan), found.input_channels)
    if gfpgan:
        return Source("GFP-GAN", module, canvas, output, _GFPGAN_LICENCE)
    return Source(found.architecture.name, module, canvas, output)
