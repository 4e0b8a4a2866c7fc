"""A drawn panoramic: no patient, and close enough to a real one to exercise every step."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey, Points

_SIZE_WH = (1600, 800)
# From the central incisor backwards: width, length and number of roots. Lengths are in pixels.
_UPPER = [(50, 164, 1), (40, 152, 1), (46, 176, 1), (42, 150, 1), (42, 148, 1), (70, 140, 2)]
_UPPER += [(64, 132, 2), (58, 116, 2)]
_LOWER = [(27, 128, 1), (30, 134, 1), (37, 160, 1), (42, 148, 1), (45, 150, 1), (78, 146, 2)]
_LOWER += [(76, 138, 2), (80, 100, 2)]
# The image's right half of the mandible, as distance from the midline and height.
_MANDIBLE = [(0, 752), (130, 748), (320, 706), (500, 640), (640, 580), (706, 500), (716, 380)]
_MANDIBLE += [(722, 250), (742, 150), (720, 104), (678, 120), (660, 190), (618, 205), (572, 150)]
_MANDIBLE += [(552, 230), (548, 340), (500, 412), (400, 470), (220, 512), (0, 522)]
_MAXILLA = [(0, 404), (200, 392), (360, 356), (470, 312), (492, 250), (470, 130), (330, 70)]
_MAXILLA += [(120, 40), (0, 40)]
_SINUS = [(130, 120), (150, 215), (250, 250), (370, 220), (440, 170), (420, 90), (260, 60)]


def draw_phantom(seed: int = 0) -> Grey:
    """A full adult dentition. Both lower third molars are tipped against their neighbours."""
    rng = np.random.default_rng(seed + 1)
    image = _skull(rng)
    smile = rng.uniform(0.00036, 0.00046)
    teeth = np.zeros_like(image)
    for side in (-1, 1):
        for down, sizes in ((-1, _UPPER), (1, _LOWER)):
            along = 0.0
            for position, (width, length, roots) in enumerate(sizes, start=1):
                middle, along = along + width / 2, along + width * (1 - position * 0.004)
                bite = np.array([800 + side * middle, 462 - smile * middle**2 + 9 * down])
                lean = middle * (0.062 if down > 0 else 0.012) + rng.normal(0, 1.5)
                if position == 8 and down > 0:
                    lean = 78 if side > 0 else 62
                    bite += (side * -16, 60) if side > 0 else (side * -12, 48)
                axis = np.array([side * np.sin(np.radians(lean)), down * np.cos(np.radians(lean))])
                _tooth(teeth, bite, axis, (width, length), roots, position > 3)
    image += cv2.GaussianBlur(teeth, (0, 0), 2.6) + _grain(rng, 1) * 0.012
    grey: Grey = (image.clip(0, 1) * 255).astype(np.uint8)
    cv2.putText(grey, "SYNTHETIC - NOT A PATIENT", (610, 788), 0, 0.8, (200,), 2, cv2.LINE_AA)
    return grey


def _skull(rng: Generator) -> Array:
    x, y = np.meshgrid(np.arange(1600, dtype="f4") - 800, np.arange(800, dtype="f4"))
    mandible, maxilla, sinus = map(_both_sides, (_MANDIBLE, _MAXILLA, _SINUS))
    image = 0.2 - 0.15 * (y / 800) ** 3 + 0.12 * np.exp(-((x / 130) ** 2))
    image += 0.17 * _soft(mandible, 4) + 0.17 * _soft(maxilla, 12) - 0.13 * _soft(sinus, 9)
    image += 0.2 * _soft(mandible - _soft(mandible, 12), 2).clip(0) * ((y - 520) / 60).clip(0, 1)
    image += 0.2 * _soft(abs(sinus - _soft(sinus, 3)), 2)
    image += 0.2 * np.exp(-(((y - 222 - x**2 * 0.00004) / 9) ** 2) - (x / 430) ** 6)
    image -= 0.15 * np.exp(-(((abs(x) - 55) / 36) ** 2) - ((y - 120) / 80) ** 4)
    image += 0.3 * np.exp(-(((abs(x) - 700) / 200) ** 2) - ((y - 40) / 70) ** 2)
    image -= 0.16 * np.exp(-(((y - 462 + x**2 * 0.0004) / 34) ** 2) - (x / 480) ** 8)
    bone = _soft(np.maximum(mandible, maxilla), 6)
    textured: Array = image + (_grain(rng, 5) * 0.012 + _grain(rng, 22) * 0.014) * (0.5 + bone)
    return textured


def _tooth(
    layer: Array, bite: Points, axis: Points, size: tuple[int, int], roots: int, cusps: bool
) -> None:
    """Dentine, enamel and pulp, from outlines in tooth widths across and tooth lengths along."""
    edge = [(0, 0.045), (0.24, -0.005)] if cusps else [(0, 0), (0.34, 0)]
    crown = [*edge, (0.47, 0.05), (0.53, 0.17), (0.44, 0.31)]
    if roots == 1:
        body = [*crown, (0.35, 0.42), (0.3, 0.68), (0.14, 0.97), (0, 1.01)]
        pulp = [(0, 0.2), (0.11, 0.3), (0.07, 0.55), (0, 0.96)]
    else:
        body = [*crown, (0.39, 0.42), (0.44, 0.7), (0.33, 1), (0.2, 1), (0.12, 0.7), (0, 0.54)]
        pulp = [(0, 0.31), (0.2, 0.26), (0.23, 0.45), (0.3, 0.7), (0.28, 0.95), (0.23, 0.66)]
        pulp += [(0.13, 0.44), (0, 0.42)]
    dentine = [(0, 0.12), (0.28, 0.08), (0.38, 0.18), (0.38, 0.33), (0, 0.36)]
    frame = np.array([[axis[1] * size[0], -axis[0] * size[0]], axis * size[1]])
    for half, shade in ((body, 0.2), ([*crown, (0, 0.3)], 0.44), (dentine, 0.31), (pulp, 0.11)):
        outline = _rounded(np.array([*half, *((-u, v) for u, v in half[::-1])])) @ frame + bite
        if half is body:  # The periodontal ligament: a dark line around the root.
            cv2.polylines(layer, [outline.astype(np.int32)], True, (-0.05,), 5)
        cv2.fillPoly(layer, [outline.astype(np.int32)], (shade,))


def _both_sides(half: list[tuple[int, int]]) -> Array:
    mask = np.zeros(_SIZE_WH[::-1], np.float32)
    right = np.array(half, float)
    left = right[::-1] * (-1, 1)
    for outline in [np.vstack([right, left])] if right[0, 0] == 0 else [right, left]:
        cv2.fillPoly(mask, [(_rounded(outline) + np.array([800, 0])).astype(np.int32)], (1,))
    return mask


def _rounded(outline: Points) -> Points:
    """Chaikin's corner cutting."""
    for _ in range(3):
        step = (np.roll(outline, -1, axis=0) - outline) / 4
        outline = np.stack([outline + step, outline + 3 * step], axis=1).reshape(-1, 2)
    return outline


def _soft(mask: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(mask, (0, 0), sigma)


def _grain(rng: Generator, size: int) -> Array:
    noise = rng.standard_normal((_SIZE_WH[1] // size, _SIZE_WH[0] // size), np.float32)
    return cv2.resize(noise, _SIZE_WH, interpolation=cv2.INTER_CUBIC)
