"""Drawing implants in place of teeth, and the crowns and posts that they must not be taken for.

An implant gets no number. The public sets show too few for a network to learn that.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey, Points
from cuspid_training.buried_teeth import above_bone

_IMPLANT_SHARE, _CROWNED_SHARE = 0.6, 0.8
_THREADS = 9


def add_dental_work(
    image: Grey, outlines: Sequence[Points], axes: Points, rng: Generator
) -> tuple[Grey, list[int]]:
    """The new image, and which teeth implants have replaced. Points are in the image's pixels."""
    upright = np.flatnonzero(np.isfinite(axes).all(axis=(1, 2)))
    picture, replaced = image.astype(np.float32), []
    for index in rng.permutation(upright)[: rng.integers(2, 7)]:
        outline, (tip, apex) = outlines[index], axes[index]
        neck = tip + (apex - tip) * rng.uniform(0.3, 0.42)
        crown = outline + np.outer(_beyond(outline, neck, apex), neck - apex)
        if rng.random() < _IMPLANT_SHARE:
            replaced.append(int(index))
            picture = _extracted(picture, outline, rng)
            parts = _implant(tip, neck, apex, rng)
            parts += [crown] * (rng.random() < _CROWNED_SHARE)
        else:
            parts = [crown, _rod(neck, apex, rng.uniform(0.04, 0.11) * np.array([1, 0.7, 0.2]))]
        # Above 1, it saturates the sensor and its edges bloom.
        opacity = _mask(picture, parts, rng.uniform(0.5, 1.1)) * 2 ** rng.uniform(-1, 0.8)
        picture += (255 - picture) * opacity.clip(max=1)
    return picture.clip(0, 255).astype(np.uint8), replaced


def _beyond(points: Points, start: Points, end: Points) -> Array:
    """How far past `start` each point lies, as a share of the way to `end`; 0 before it."""
    share: Array = (points - start) @ (end - start) / np.sum((end - start) ** 2)
    return share.clip(0)


def _extracted(picture: Array, outline: Points, rng: Generator) -> Array:
    """The tooth gives way to the darker bone and air on its rows."""
    (left, _), (right, _) = outline.min(axis=0), outline.max(axis=0)
    reach = 2 * (right - left) + 1
    layer = above_bone(picture, left - reach, right + reach)
    gone = _mask(picture, [outline], 1.2) * rng.uniform(0.85, 1)
    healed: Array = (picture - layer * gone).astype(np.float32)
    return healed


def _implant(tip: Points, neck: Points, apex: Points, rng: Generator) -> list[Points]:
    """A threaded screw and its abutment. It is wider than a post, and blunt."""
    end = neck + (apex - neck) * rng.uniform(0.7, 1.1)
    end += (apex - neck)[::-1] * (1, -1) * rng.normal(0, 0.07)
    along = np.linspace(0, 1, 2 * _THREADS)
    half_widths = rng.uniform(0.11, 0.2) * (1 - rng.uniform(0, 0.45) * along**2)
    half_widths[1::2] *= rng.uniform(0.75, 1)
    abutment = _rod(neck, neck + (tip - neck) * rng.uniform(0.2, 0.9), np.array([0.35, 0.25]))
    return [_rod(neck, end, half_widths), abutment]


def _rod(start: Points, end: Points, half_widths: Array) -> Points:
    """An outline whose half widths, as shares of its length, are evenly spaced along it."""
    spine = np.linspace(start, end, len(half_widths))
    across = np.outer(half_widths, (end - start)[::-1] * (1, -1))
    return np.vstack([spine + across, (spine - across)[::-1]])


def _mask(picture: Array, shapes: Sequence[Points], blur_px: float) -> Array:
    mask = np.zeros(picture.shape, np.uint8)
    for shape in shapes:
        cv2.fillPoly(mask, [(shape * 16).astype(np.int32)], (255,), shift=4)
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), blur_px)
