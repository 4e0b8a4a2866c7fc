"""The periapical paper's enhancement: equalise by the entropy curve, then bring out the edges."""

from __future__ import annotations

import cv2
import numpy as np

from cuspid_ensemble.arrays import Array, Grey

_LEVELS = 256
_MOST_VARIANCE = (_LEVELS - 1) ** 2 / 4
_EDGE_SHARE = 0.8


def entropy_table(image: Grey) -> Array:
    """The new grey level for each old one.

    The more the picture varies, the more its own entropy curve counts against a flat one.
    """
    shares = np.bincount(image.ravel(), minlength=_LEVELS) / image.size
    entropy = -shares * np.log2(np.where(shares > 0, shares, 1))
    levels = np.arange(_LEVELS)
    alpha = shares @ (levels - shares @ levels) ** 2 / _MOST_VARIANCE
    flat = np.log2(_LEVELS) / _LEVELS
    curve = np.cumsum(alpha * entropy + (1 - alpha) * flat)
    return np.asarray(np.rint((_LEVELS - 1) * curve / curve[-1]), np.uint8)


def enhance(image: Grey) -> Grey:
    equalised = cv2.LUT(image, entropy_table(image))
    edges = cv2.morphologyEx(equalised, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.addWeighted(cv2.bitwise_not(edges), _EDGE_SHARE, equalised, 1 - _EDGE_SHARE, 0)
