"""Drawing jewellery and lead shielding onto a panoramic, where they really appear."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey, Points


def add_foreign_object(image: Grey, rng: Generator) -> Grey:
    """The image with one kind of object. Metal only ever brightens a radiograph."""
    size_wh = np.array(image.shape[::-1])
    shadow = np.zeros(image.shape, np.uint8)
    kinds = (_nose_stud, _earrings, _ghost, _collar, _necklace, _hairpin)
    blur = kinds[rng.choice(len(kinds), p=[0.3, 0.32, 0.14, 0.12, 0.06, 0.06])](
        shadow, size_wh, rng
    )
    opacity = cv2.GaussianBlur(shadow.astype(np.float32), (0, 0), blur) / 255
    marked: Grey = (image + (255 - image) * opacity * rng.uniform(0.8, 1)).astype(np.uint8)
    return marked


def _stroke(shadow: Grey, points: Points, width: float) -> None:
    thickness = max(1, round(width * shadow.shape[1]))
    cv2.polylines(shadow, [points.astype(np.int32)], False, (255,), thickness, cv2.LINE_AA)


def _trinket(shadow: Grey, at: Points, size: float, rng: Generator) -> None:
    """A stud with its post, a hoop or a pendant; `size` is a share of the image's width."""
    radius, kind = size * shadow.shape[1], rng.random()
    if kind < 0.6:
        post = at + np.cumsum(rng.normal(0, 1, 2) + rng.normal(0, 0.4, (3, 2)), axis=0) * radius
        _stroke(shadow, np.vstack([at, post]), size * 0.6)
        _stroke(shadow, at + rng.normal(0, 0.4 * radius, (2, 2)), size * rng.uniform(1.2, 2))
    elif kind < 0.85:
        turn = np.linspace(0, rng.uniform(4.5, 6.3), 20) + rng.uniform(0, 6.3)
        hoop = np.column_stack([np.cos(turn) * rng.uniform(0.3, 1), np.sin(turn)])
        _stroke(shadow, at + hoop * radius * rng.uniform(2, 4), size * 0.6)
    else:
        _stroke(
            shadow, at + np.cumsum(rng.normal((0, 1), 0.7, (5, 2)), axis=0) * radius, size * 1.5
        )


def _nose_stud(shadow: Grey, size_wh: Array, rng: Generator) -> float:
    at = rng.uniform((0.43, 0.13), (0.58, 0.34)) * size_wh
    _trinket(shadow, at, rng.uniform(0.005, 0.01), rng)
    return rng.uniform(0.5, 1.1)


def _earrings(shadow: Grey, size_wh: Array, rng: Generator) -> float:
    inset, height = rng.uniform(0.02, 0.16), rng.uniform(0.25, 0.55)
    size = rng.uniform(0.004, 0.012)
    for side in rng.permutation([-1, 1])[: 1 + (rng.random() < 0.8)]:
        at = size_wh * (0.5 + side * (0.5 - inset), height + rng.normal(0, 0.02))
        _trinket(shadow, at, size, rng)
    if rng.random() < 0.35:
        _ghost(shadow, size_wh, rng)
    return rng.uniform(0.5, 1.1)


def _ghost(shadow: Grey, size_wh: Array, rng: Generator) -> float:
    """An earring, even one outside the field, casts a smear over the other side's molars."""
    centre = (0.5 + rng.choice([-1, 1]) * rng.uniform(0.16, 0.34), rng.uniform(0.1, 0.42))
    half = np.array([rng.uniform(0.03, 0.11), rng.normal(0, 0.006)])
    ghost = np.zeros_like(shadow)
    _stroke(ghost, np.add(centre, [-half, half]) * size_wh, rng.uniform(0.01, 0.035))
    faint = cv2.blur(ghost, (21, 3)) * rng.uniform(0.3, 0.6)
    np.maximum(shadow, faint.astype(np.uint8), out=shadow)
    return rng.uniform(0.6, 1.5)


def _collar(shadow: Grey, size_wh: Array, rng: Generator) -> float:
    middle, half, top = rng.uniform(0.33, 0.67), rng.uniform(0.05, 0.2), rng.uniform(0.62, 0.88)
    along = np.linspace(-1, 1, 21)
    edge = top + (1.02 - top) * abs(along) ** rng.uniform(0.7, 2.2)
    fin = np.column_stack([middle + half * along, edge]) * size_wh
    cv2.fillPoly(shadow, [fin.astype(np.int32)], (255,))
    return rng.uniform(0.8, 3)


def _necklace(shadow: Grey, size_wh: Array, rng: Generator) -> float:
    along = np.linspace(-1, 1, 41)
    height = rng.uniform(0.72, 0.9) + rng.uniform(0.12, 0.3) * along**2
    chain = np.column_stack([0.5 + along * rng.uniform(0.15, 0.35), height])
    _stroke(shadow, chain * size_wh, rng.uniform(0.003, 0.012))
    return rng.uniform(0.6, 2)


def _hairpin(shadow: Grey, size_wh: Array, rng: Generator) -> float:
    bend = rng.uniform((0.03, 0.03), (0.97, 0.22))
    end = bend + rng.normal(0, (0.06, 0.06)) + (0.03, 0)
    _stroke(shadow, np.array([end, bend, np.add(end, (0.005, 0.02))]) * size_wh, 0.004)
    return rng.uniform(0.5, 1.2)
