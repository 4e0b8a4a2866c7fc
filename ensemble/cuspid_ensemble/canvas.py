"""Fitting a picture onto a network's input, and mapping results back."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from cuspid_ensemble.arrays import Boxes, Points


@dataclass(frozen=True)
class Placement:
    """Where an image lies on a canvas."""

    image_wh: tuple[int, int]
    size_wh: tuple[int, int]
    corner_xy: tuple[int, int]

    def to_image(self, points: Points) -> Points:
        """Map canvas points to image pixels."""
        return np.asarray((points - self.corner_xy) * np.divide(self.image_wh, self.size_wh))

    def to_canvas(self, points: Points) -> Points:
        """Map image pixels to canvas points."""
        return np.asarray(points * np.divide(self.size_wh, self.image_wh) + self.corner_xy)

    def boxes_to_image(self, xyxy: Boxes) -> Boxes:
        """Map canvas boxes to image pixels, cut to the image."""
        return self.to_image(xyxy.reshape(-1, 2)).clip(0, self.image_wh).reshape(-1, 4)


class Canvas(BaseModel):
    """The one-channel uint8 picture that a network expects."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(ge=16, le=4096)
    height: int = Field(ge=16, le=4096)
    fit: Literal["letterbox", "pad", "stretch"]
    """`letterbox` fills the margins with grey, and `pad` with black."""
    resample: Literal["area", "linear", "bilinear", "bicubic"] = "area"
    """`linear` is OpenCV's, which skips pixels; `bilinear` and `bicubic` are Pillow's."""
    levels: Literal["stretch", "as_is", "entropy"] = "stretch"
    """`entropy` is `stretch`, then the periapical paper's enhancement."""
    quarter_turns: int = Field(default=0, ge=0, le=3, exclude_if=operator.not_)
    """Anticlockwise, before the picture is fitted."""

    def place(self, image_wh: tuple[int, int]) -> Placement:
        width, height = self.width, self.height
        if self.fit != "stretch":
            scale = min(width / image_wh[0], height / image_wh[1])
            width, height = (max(1, round(side * scale)) for side in image_wh)
        corner_xy = ((self.width - width) // 2, (self.height - height) // 2)
        return Placement(image_wh, (width, height), corner_xy)
