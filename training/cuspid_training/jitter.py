"""Small random changes of pose and exposure, for the studies that look at one small picture."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey


def jitter(image: Grey, rng: Generator, turn_deg: float = 10) -> tuple[Grey, Array]:
    """The changed picture, and the 2 x 3 matrix that moves its points."""
    size_wh = np.array(image.shape[::-1])
    pose = rng.uniform(-turn_deg, turn_deg), rng.uniform(0.92, 1.15)
    matrix: Array = cv2.getRotationMatrix2D((size_wh / 2).tolist(), *pose)
    matrix[:, 2] += rng.uniform(-0.04, 0.04, 2) * size_wh
    moved = cv2.warpAffine(image, matrix, size_wh.tolist(), borderMode=cv2.BORDER_REPLICATE)
    shades = 255 * np.linspace(0, 1, 256, dtype="f4") ** rng.lognormal(0, 0.2)
    grain = rng.uniform(0, 3) * rng.standard_normal(image.shape, np.float32)
    return np.asarray((cv2.LUT(moved, shades) + grain).clip(0, 255), np.uint8), matrix
