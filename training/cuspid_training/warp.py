"""Geometric changes that move a picture and its labels together."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cuspid_ensemble.arrays import Array, Grey, Points

_KNOTS = np.linspace(-4, 4, 321)


@dataclass(frozen=True)
class Warp:
    """A change of view. Lengths are in half-widths and half-heights of the picture."""

    scale_xy: tuple[float, float] = (1.0, 1.0)
    shift_xy: tuple[float, float] = (0.0, 0.0)
    roll_deg: float = 0.0
    mirror: bool = False
    smile: float = 0.0
    """How far the sides rise against the middle, as when the chin is tipped down."""
    lopsided: float = 0.0
    """How much wider the image's right grows than its left, as when the head is turned."""
    front: float = 0.0
    """How much the middle widens, as when the head sits too far back."""

    def move(self, points: Points, source_wh: tuple[int, int], size_wh: tuple[int, int]) -> Points:
        """Where source pixels land in a result of `size_wh`."""
        x, y = np.moveaxis(points / source_wh * 2 - 1, -1, 0)
        bent = np.stack([np.interp(x, _KNOTS, self._columns()), y - self._rise(x)], axis=-1)
        return np.asarray((bent @ self._matrix().T + self.shift_xy + 1) / 2 * size_wh)

    def apply(self, image: Grey, size_wh: tuple[int, int]) -> tuple[Grey, Array]:
        """The warped picture with its edges smeared outwards, and a mask of real pixels."""
        # The map is smooth, so it is computed coarsely and enlarged.
        columns, rows = ((np.arange(n) + 0.5) / n * 2 - 1 for n in (128, 64))
        grid = np.stack(np.meshgrid(columns, rows), axis=-1)
        x, y = np.moveaxis((grid - self.shift_xy) @ np.linalg.inv(self._matrix()).T, -1, 0)
        x = np.interp(x, self._columns(), _KNOTS)
        source = (np.stack([x, y + self._rise(x)], axis=-1) + 1) / 2 * image.shape[::-1] - 0.5
        map_x, map_y = cv2.split(cv2.resize(source.astype(np.float32), size_wh))
        warped = cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        height, width = image.shape
        return warped, (map_x > -1) & (map_x < width) & (map_y > -1) & (map_y < height)

    def _rise(self, x: Array) -> Array:
        # Levelling off beyond the molars keeps the rami in view.
        rise: Array = self.smile * (np.tanh(2 * x**2) - 0.4)
        return rise

    def _columns(self) -> Array:
        width = np.exp(
            self.lopsided / 2 * np.tanh(4 * _KNOTS) + self.front * np.exp(-((_KNOTS / 0.2) ** 2))
        )
        columns = np.cumsum(width) - width / 2
        left, right = np.interp([-1, 1], _KNOTS, columns)
        scaled: Array = (columns - left) / (right - left) * 2 - 1
        return scaled

    def _matrix(self) -> Array:
        cos, sin = np.cos(np.radians(self.roll_deg)), np.sin(np.radians(self.roll_deg))
        # A half-width is about two half-heights.
        roll = np.array([[cos, -sin / 2], [sin * 2, cos]])
        matrix: Array = roll * np.multiply(self.scale_xy, (-1 if self.mirror else 1, 1))
        return matrix
