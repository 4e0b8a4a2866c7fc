"""Ultralytics' networks, ending in one of the two layouts that a card can describe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.modules.head import RTDETRDecoder

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Detector
from cuspid_export.torch_onnx import FromPixels


class UltralyticsGraph(FromPixels):
    def __init__(self, network: Any) -> None:
        first = next(each for each in network.modules() if isinstance(each, torch.nn.Conv2d))
        super().__init__(network, first.in_channels)
        head = network.model[-1]
        self._queries = isinstance(head, RTDETRDecoder)
        self._keypoints = getattr(head, "kpt_shape", [0])[0]
        self._values = 4 + head.nc + 3 * self._keypoints
        # Anchors left from training would be those of another size or type.
        head.shape, head.shapes, head.dynamic, head.export = None, [], False, not self._queries
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        output = super().forward(pixels)
        if self._queries:
            boxes, logits = output[1][:2]
            return torch.cat([boxes[0], logits[0].sigmoid()], dim=-1)
        # A segmentation head adds masks and their coefficients, which we do not use.
        candidates: Tensor = output[0][:, : self._values] if isinstance(output, tuple) else output
        return candidates

    def describe(self, canvas: Canvas, classes: Sequence[str], **fields: Any) -> Detector:
        with torch.no_grad():
            shape = self(torch.zeros(1, 1, canvas.height, canvas.width, dtype=torch.uint8)).shape
        return Detector(
            layout="detr" if self._queries else "yolo",
            classes=tuple(classes),
            candidates=shape[1 if self._queries else 2],
            keypoints=self._keypoints,
            **fields,
        )
