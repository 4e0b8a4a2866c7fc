"""From each view's class and box to the teeth on a slice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cuspid_ensemble.arrays import Array, Boxes
from cuspid_ensemble.detections import box_iou
from cuspid_ensemble.sinus.views import SIDES, VIEWS, Side, mirror, side_of

_SAME_TOOTH_IOU = 0.3
_DECAY = 12.0
_DISSENT = 0.45
_SIZES = (0.01, 0.4)
_TINY = 1e-9


@dataclass(frozen=True)
class Vote:
    side: Side
    score: float
    box: Boxes
    """From 0 to 1 across the canvas."""


def count_votes(raw: Array) -> tuple[dict[Side, float], list[Vote]]:
    """The probability of a tooth on each side, and the boxes there, surest first."""
    mirrored = np.array([view.mirrored for view in VIEWS])[:, None]
    classes = np.where(mirrored, raw[:, [0, 2, 1]], raw[:, :3]).astype(float)
    boxes = np.where(mirrored, mirror(raw[:, 3:]), raw[:, 3:])
    chances, votes = {}, []
    sees = {side: np.array([view.hidden != side for view in VIEWS]) for side in SIDES}
    for place, side in enumerate(SIDES, start=1):
        # A view that is taken up with the other side's tooth has no say on this one.
        normal, named = classes[sees[side]][:, [0, place]].sum(axis=0)
        chances[side] = float(named / max(named + normal, _TINY))
    for place, (side, other) in enumerate((SIDES, SIDES[::-1]), start=1):
        # One that sees two teeth may put its box between them.
        trust = sees[side] * (1 - sees[other] * chances[other])
        voted, support = vote_boxes(boxes, classes[:, place] * trust * plausible(boxes, side))
        if support.any():
            # Views that disagree with the best box are more often wrong than on a second tooth.
            shares = np.where(np.arange(len(VIEWS)) == support.argmax(), 1, _DISSENT)
            scores = soft_nms(voted, chances[side] * shares * support / support.max())
            votes += [Vote(side, float(scores[i]), voted[i]) for i in np.flatnonzero(scores)]
    return chances, sorted(votes, key=lambda each: -each.score)


def plausible(boxes: Boxes, side: Side) -> Array:
    """Anatomy: a tooth in a sinus is of a tooth's size, and lies on the side that is named."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    on_side = [side_of(box) == side for box in boxes]
    return np.asarray(((sizes > _SIZES[0]) & (sizes < _SIZES[1])).all(axis=1) & on_side)


def vote_boxes(boxes: Boxes, weights: Array) -> tuple[Boxes, Array]:
    """Each box as the weighted mean of those that overlap it, and the weight behind that mean."""
    shares = (box_iou(boxes, boxes) >= _SAME_TOOTH_IOU) * weights * (weights > 0)[:, None]
    support = shares.sum(axis=1)
    return shares @ boxes / support.clip(_TINY)[:, None], support


def soft_nms(boxes: Boxes, scores: Array) -> Array:
    """Each score decays with its overlap of surer boxes. The same vote twice counts once."""
    scores, overlaps, waiting = scores.copy(), box_iou(boxes, boxes), list(range(len(boxes)))
    while waiting:
        waiting.remove(best := max(waiting, key=scores.__getitem__))
        near = overlaps[best, waiting]
        scores[waiting] *= np.exp(-_DECAY * near) * (near < 0.99)
    return scores
