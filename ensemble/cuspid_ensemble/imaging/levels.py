"""Choosing which pixel values become black and white."""

from __future__ import annotations

import cv2
import numpy as np

from cuspid_ensemble.arrays import Array, Grey

_TAIL = 0.001
_SAMPLES = 20_000


def sample_of(pixels: Array) -> Array:
    """An even grid of values, enough for percentiles."""
    step = max(1, int((pixels.size / _SAMPLES) ** 0.5))
    return pixels[::step, ::step].ravel()


def value_range(values: Array) -> tuple[float, float]:
    """The range that anatomy occupies.

    The darkest and brightest value are left out: padding, collimator shadows and burnt-in
    letters sit there, often far from the rest.
    """
    radix = values.itemsize <= 2  # That is what `stable` means there; for floats it is slow.
    values = np.sort(values[np.isfinite(values)], kind="stable" if radix else None)
    if not values.size:
        return 0.0, 1.0
    inner = values[(values > values[0]) & (values < values[-1])]
    if inner.size and inner[0] < inner[-1]:
        tail = int(inner.size * _TAIL)
        if inner[tail] < inner[-1 - tail]:
            return float(inner[tail]), float(inner[-1 - tail])
    low, high = float(values[0]), float(values[-1])
    return low, high if high > low else low + 1


def to_grey(pixels: Array, black: float, white: float) -> Grey:
    """Map values linearly so that `black` becomes 0 and `white` 255, in either order."""
    gain = 255 / (white - black)
    return cv2.addWeighted(pixels, gain, pixels, 0, -black * gain, dtype=cv2.CV_8U)


def stretch_levels(pixels: Array) -> Grey:
    """Window a picture of any depth from its own values."""
    return to_grey(pixels, *value_range(sample_of(pixels)))
