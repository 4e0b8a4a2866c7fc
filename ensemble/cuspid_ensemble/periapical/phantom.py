"""A drawing of a slice through a root, with or without a lesion. It stands for no patient."""

from __future__ import annotations

import numpy as np

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.drawing import Sheet


def has_lesion(seed: int) -> bool:
    """Seeds 0 and 1 are the two slices of one root, 2 and 3 those of the next, and so on."""
    return seed // 2 % 2 == 0


def apex_of(seed: int) -> tuple[float, float]:
    x, y = np.random.default_rng([seed, 1]).uniform((0.4, 0.22), (0.6, 0.34))
    return x, y


def draw_phantom(seed: int = 0) -> Grey:
    rng, apex = np.random.default_rng(seed), apex_of(seed)
    sheet = Sheet((115, 186), 0.15, rng)
    sheet.oval(0.5, 0.3, rng.uniform(0.42, 0.6), 0.42, 0.6)
    sheet.oval(0.5, 0.28, rng.uniform(0.36, 0.4), 0.38, 0.45)
    if has_lesion(seed):
        radius = rng.uniform(0.13, 0.2)
        sheet.oval(*apex, radius, radius * 0.62, 0.16)
    sheet.fill([(0.32, 0.72), (0.68, 0.72), apex], 0.75)
    sheet.oval(0.5, 0.8, 0.22, 0.15, 0.92)
    sheet.fill([(0.46, 0.78), (0.54, 0.78), apex], 0.4)
    return sheet.exposed()
