"""Cutting an erupted canine out of a radiograph, and pasting it where an impacted one would lie.

After third molars, canines are the teeth most often impacted, yet the public sets show a handful.
"""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey, Points
from cuspid_training.box_labels import Labelled

_CANINE_CHANCES = {"13": 0.6, "23": 0.6, "33": 0.12, "43": 0.12}
_BONE_PERCENTILE = 15
_METAL = 205
_FOLLICLE_DARKENING = 0.14


def canines_of(teeth: Labelled) -> dict[str, Points]:
    pairs = zip(teeth.names, teeth.outlines, strict=True)
    return {name: outline for name, outline in pairs if name in _CANINE_CHANCES}


def bury_canines(
    image: Grey, canines: Mapping[str, Points], rng: Generator
) -> tuple[Grey, dict[str, Points]]:
    """The new image, and where the teeth that moved now are. Outlines run from 0 to 1."""
    size_wh, moved = image.shape[::-1], {}
    for name, outline in canines.items():
        if rng.random() >= _CANINE_CHANCES[name]:
            continue
        points = outline * size_wh
        mask = cv2.fillPoly(np.zeros_like(image), [points.round().astype(np.int32)], (1,))
        # A tooth that never erupted has no filling or bracket.
        if (image * mask).max() < _METAL:
            image, buried = _bury(image, mask, points, int(name[0]), rng)
            moved[name] = buried / size_wh
    return image, moved


def above_bone(image: Array, left: float, right: float) -> Array:
    """How much brighter each pixel is than the bone and air on its row, between two columns."""
    beside = image[:, max(0, int(left)) : int(right)]
    bone = cv2.blur(np.percentile(beside, _BONE_PERCENTILE, axis=1)[:, None], (1, 9))
    layer: Array = (image - bone).clip(0)
    return layer


def _bury(
    image: Grey, inside: Grey, outline: Points, quadrant: int, rng: Generator
) -> tuple[Grey, Points]:
    """Densities add up in a radiograph, so a tooth is a layer that can be moved."""
    to_midline, to_bite = (1 if quadrant in (1, 4) else -1), (1 if quadrant < 3 else -1)
    centre, length = outline.mean(axis=0), float(np.ptp(outline[:, 1]))
    mask = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), max(0.5, length / 90))
    layer = above_bone(image, centre[0] - length, centre[0] + length + 1)
    tooth = (layer * mask).astype(np.float32)

    lean_deg = rng.triangular(0, 20, 75)
    move: Array = cv2.getRotationMatrix2D(
        tuple(centre), lean_deg * to_midline * to_bite, rng.uniform(1, 1.12)
    )
    sunk = rng.uniform(0.35, 0.6) - lean_deg / 400
    move[:, 2] += length * np.array([to_midline * rng.uniform(-0.05, 0.2), -to_bite * sunk])
    laid, cover = (cv2.warpAffine(each, move, image.shape[::-1]) for each in (tooth, mask))
    follicle = 2 * (cv2.GaussianBlur(cover, (0, 0), max(0.5, length / 18)) - cover).clip(0)

    rest = (image - tooth * rng.uniform(0.6, 0.95)) * (1 - _FOLLICLE_DARKENING * follicle)
    rest -= cover * (rest - cv2.blur(rest, (15, 15))) * rng.uniform(0.3, 0.7)
    changed: Grey = (rest + laid * rng.uniform(0.7, 1.3)).clip(0, 255).astype(np.uint8)
    return changed, outline @ move[:, :2].T + move[:, 2]
