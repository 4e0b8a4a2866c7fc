"""The augmented views of a slice.

The network names one side and gives one box. So that a tooth on each side is still seen, most
views black out one half. Canvases are as seen from the feet: the patient's right is on the left.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from cuspid_ensemble.arrays import Boxes, Grey

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")
"""In the order of the network's classes, after `normal`."""


@dataclass(frozen=True)
class View:
    hidden: Side | None = None
    mirrored: bool = False
    gamma: float = 1

    def of(self, canvas: Grey) -> Grey:
        view = cv2.LUT(canvas, np.rint(np.linspace(0, 1, 256) ** self.gamma * 255).astype(np.uint8))
        middle = canvas.shape[1] // 2
        if self.hidden:
            view[:, slice(middle, None) if self.hidden == "left" else slice(middle)] = 0
        return view[:, ::-1] if self.mirrored else view


VIEWS = (
    View(),
    View(mirrored=True, gamma=0.85),
    *(View(side) for side in SIDES),
    *(View(side, mirrored=True, gamma=1.15) for side in SIDES),
)


def side_of(box: Boxes) -> Side:
    """For a box from 0 to 1 across the canvas."""
    return "left" if box[0] + box[2] > 1 else "right"


def mirror(boxes: Boxes) -> Boxes:
    """
    >>> mirror(np.array([0.125, 0.25, 0.25, 0.5])).tolist()
    [0.75, 0.25, 0.875, 0.5]
    """
    return np.asarray(boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0))
