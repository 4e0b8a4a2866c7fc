"""The strokes that the small phantoms share. Places and sizes run from 0 to 1 across the sheet."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey, Points

_ROUND = np.stack([f(np.arange(32) * np.pi / 16) for f in (np.cos, np.sin)], axis=1)


class Sheet:
    def __init__(self, size_wh: tuple[int, int], shade: float, rng: Generator) -> None:
        self._size_wh, self._rng = size_wh, rng
        self._values = np.full(size_wh[::-1], shade, np.float32)

    def fill(self, outline: Points | list[tuple[float, float]], shade: float) -> None:
        corners = np.rint(np.multiply(outline, self._size_wh)).astype(np.int32)
        cv2.fillPoly(self._values, [corners], (shade,))

    def oval(self, x: float, y: float, across: float, down: float, shade: float) -> None:
        """`across` and `down` are its radii."""
        self.fill(_ROUND * (across, down) + (x, y), shade)

    def exposed(self) -> Grey:
        """With the blur, mottling and grain of a radiograph, at a brightness of its own."""
        rng, values = self._rng, cv2.GaussianBlur(self._values, (0, 0), self._size_wh[0] / 200)
        mottle: Array = cv2.resize(rng.normal(1, 0.05, (24, 24)).astype("f4"), self._size_wh)
        grain = 0.012 * rng.standard_normal(values.shape, np.float32)
        shades = (values * mottle + grain).clip(0, 1) ** rng.uniform(0.85, 1.15)
        return np.asarray(shades * 255, np.uint8)
