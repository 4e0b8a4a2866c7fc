"""Long axes of teeth, from their outlines."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from cuspid_ensemble.arrays import Array, Points

_MIN_ELONGATION = 1.2
_MIN_THIRD_MOLAR_LENGTH = 0.72


def tooth_axes(numbers: Sequence[int], outlines: Sequence[Points]) -> Points:
    """Crown and root end of each tooth, (n, 2, 2). NaN where the outline shows no axis.

    A squat outline has none, nor has a third molar much shorter than the first and second
    molars: it is a crown without roots, and its longest extent runs across the tooth.
    """
    ends = np.array([_ends(*pair) for pair in zip(numbers, outlines, strict=True)])
    ends = ends.reshape(-1, 2, 2)
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    position = np.asarray(numbers) % 10
    molars = lengths[np.isin(position, (6, 7)) & np.isfinite(lengths)]
    if molars.size:
        ends[(position == 8) & (lengths < _MIN_THIRD_MOLAR_LENGTH * np.median(molars))] = np.nan
    return ends


def _ends(number: int, outline: Points) -> Array:
    moments = cv2.moments(cv2.convexHull(outline.astype(np.float32)))
    spread, directions = np.linalg.eigh(
        [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    )
    if spread[1] <= _MIN_ELONGATION**2 * spread[0]:
        return np.full((2, 2), np.nan)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    quadrant = number // 10
    # Crowns face the bite; a tooth on its side nearly always faces the midline.
    expected = (0.5 if quadrant in (1, 4) else -0.5, 1 if quadrant in (1, 2) else -1)
    axis = directions[:, 1] * np.sign(directions[:, 1] @ expected)
    along = (outline - centre) @ axis
    ends: Array = centre + np.outer([along.max(), along.min()], axis)
    return ends
