"""A drawing of an axial slice through both sinuses. It stands for no patient."""

from __future__ import annotations

import numpy as np

from cuspid_ensemble.arrays import Boxes, Grey
from cuspid_ensemble.drawing import Sheet

_SINUS_X = {"left": 0.69, "right": 0.31}
_SIDES = (("left",), ("right",), (), ("left", "right"), ())


def teeth_of(seed: int) -> dict[str, Boxes]:
    """By the patient's side, from 0 to 1 across the slice."""
    rng, boxes = np.random.default_rng([seed, 1]), {}
    for side in _SIDES[seed % len(_SIDES)]:
        centre, radii = rng.uniform(-0.05, 0.05, 2), rng.uniform(0.035, 0.055, 2)
        centre += (_SINUS_X[side], 0.38)
        boxes[side] = np.concatenate([centre - radii, centre + radii])
    return boxes


def draw_phantom(seed: int = 0, teeth: dict[str, Boxes] | None = None) -> Grey:
    rng = np.random.default_rng(seed)
    sheet = Sheet((256, 256), 0.03, rng)
    sheet.oval(0.5, 0.52, rng.uniform(0.42, 0.47), rng.uniform(0.42, 0.46), 0.3)
    sheet.oval(0.5, 0.33, 0.045, 0.17, 0.06)
    sheet.oval(0.5, 0.8, 0.08, 0.06, 0.65)
    for x in _SINUS_X.values():
        across, down = rng.uniform(0.11, 0.13), rng.uniform(0.12, 0.15)
        sheet.oval(x, 0.38, across + 0.015, down + 0.015, 0.68)
        sheet.oval(x, 0.38, across, down, 0.06)
        sheet.oval(0.5 + (x - 0.5) * 1.7, 0.66, 0.022, 0.07, 0.7)
        if rng.random() < 0.4:  # Thickened mucosa, which is no tooth.
            sheet.oval(x + rng.uniform(-0.04, 0.04), 0.46, 0.05, 0.035, 0.3)
    for x0, y0, x1, y1 in (teeth_of(seed) if teeth is None else teeth).values():
        centre = (x0 + x1) / 2, (y0 + y1) / 2
        sheet.oval(*centre, (x1 - x0) / 2, (y1 - y0) / 2, 0.92)
        sheet.oval(*centre, (x1 - x0) / 8, (y1 - y0) / 8, 0.55)
    return sheet.exposed()
