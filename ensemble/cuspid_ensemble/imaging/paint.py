"""Making each network's input from one picture."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.imaging.enhance import enhance
from cuspid_ensemble.imaging.levels import stretch_levels

_LETTERBOX_GREY = 114


def paint(
    image: Grey, canvases: Sequence[Canvas], image_wh: tuple[int, int] | None = None
) -> list[Grey]:
    """The picture as each canvas describes it. The costly reductions are shared.

    `image_wh` is the radiograph's own size, where `image` is a resized copy of it.
    """
    halvings, image_wh = [image], image_wh or (image.shape[1], image.shape[0])
    painted = {canvas: _paint(halvings, canvas, image_wh) for canvas in set(canvases)}
    return [painted[canvas] for canvas in canvases]


def _paint(halvings: list[Grey], canvas: Canvas, image_wh: tuple[int, int]) -> Grey:
    if turns := canvas.quarter_turns:
        halvings = [np.ascontiguousarray(np.rot90(halvings[0], turns))]
        image_wh = image_wh[::-1] if turns % 2 else image_wh
    image = halvings[0]
    placement = canvas.place(image_wh)
    size_wh = placement.size_wh
    if canvas.resample == "area":
        fitted = _reduce(halvings, size_wh)
    elif canvas.resample == "linear":
        fitted = cv2.resize(image, size_wh, interpolation=cv2.INTER_LINEAR)
    else:
        resample = Image.Resampling[canvas.resample.upper()]
        fitted = np.asarray(Image.fromarray(image).resize(size_wh, resample))
    if canvas.levels != "as_is":
        fitted = stretch_levels(fitted)
    if canvas.levels == "entropy":
        fitted = enhance(fitted)
    x, y = placement.corner_xy
    margin = _LETTERBOX_GREY if canvas.fit == "letterbox" else 0
    sheet = np.full((canvas.height, canvas.width), margin, np.uint8)
    sheet[y : y + size_wh[1], x : x + size_wh[0]] = fitted
    return sheet


def _reduce(halvings: list[Grey], size_wh: tuple[int, int]) -> Grey:
    """Area resampling by way of halves, several times quicker than in one step."""
    level = 0
    while True:
        height, width = halvings[level].shape
        if width < 2 * size_wh[0] or height < 2 * size_wh[1]:
            enlarging = width < size_wh[0] or height < size_wh[1]
            method = cv2.INTER_LINEAR if enlarging else cv2.INTER_AREA
            return cv2.resize(halvings[level], size_wh, interpolation=method)
        if level + 1 == len(halvings):
            # A linear resize to half averages 2 x 2 blocks, and odd sides lose no edge.
            halvings.append(cv2.resize(halvings[level], (width // 2, height // 2)))
        level += 1
