"""Giving each tooth its FDI number, at most once and in the order of the arch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuspid_ensemble.arrays import Array, Points
from cuspid_ensemble.cards import Card, Detector
from cuspid_ensemble.detections import box_iou, candidates, suppress

# From the image's left to its right.
ARCHES = (
    (*range(18, 10, -1), *range(21, 29)),
    (*range(48, 40, -1), *range(31, 39)),
)
_FAINTEST = 0.03
_SAME_TOOTH_IOU = 0.6


@dataclass(frozen=True)
class NumberedTooth:
    score: float
    xyxy: Array
    crown: Points
    root: Points
    axis_score: float
    """How sure the network is that the tooth shows a long axis; a bud has none."""


Teeth = dict[int, NumberedTooth]


def number_teeth(raw: Array, card: Card, image_wh: tuple[int, int]) -> Teeth:
    detector = card.output_as(Detector)
    xyxy, probabilities, keypoints = candidates(raw, card, image_wh, _FAINTEST)
    if not len(xyxy):
        return {}
    # Candidates on one tooth are pooled whatever number they favour.
    leaders = suppress(xyxy, np.zeros(len(xyxy)), _SAME_TOOTH_IOU)
    owner = box_iou(xyxy[leaders], xyxy).argmax(axis=0)
    share = (owner == np.arange(len(leaders))[:, None]) * probabilities.max(axis=1) ** 2
    share /= share.sum(axis=1, keepdims=True)
    pooled = np.zeros((len(leaders), probabilities.shape[1]))
    np.maximum.at(pooled, owner, probabilities)
    return in_arch_order(
        share @ xyxy, pooled, np.tensordot(share, keypoints, axes=1), detector.classes
    )


def in_arch_order(xyxy: Array, pooled: Array, keypoints: Array, classes: Sequence[str]) -> Teeth:
    """Number distinct teeth, given how likely each is to be of each class."""
    columns = [[classes.index(str(number)) for number in arch] for arch in ARCHES]
    jaw = np.argmax([pooled[:, each].max(axis=1) for each in columns], axis=0)
    teeth = {}
    for index, arch in enumerate(ARCHES):
        rows = np.flatnonzero(jaw == index)
        rows = rows[np.argsort(xyxy[rows, 0] + xyxy[rows, 2])]
        scores = pooled[rows][:, columns[index]]
        for row, place in align(scores):
            if (score := float(scores[row, place])) >= _FAINTEST:
                crown, root = keypoints[rows[row]]
                teeth[arch[place]] = NumberedTooth(
                    score, xyxy[rows[row]], crown[:2], root[:2], float(min(crown[2], root[2]))
                )
    return teeth


def align(gains: Array) -> list[tuple[int, int]]:
    """The pairs of row and column with the largest sum, both strictly rising.

    >>> align(np.array([[0.9, 0.1, 0.0], [0.6, 0.5, 0.0]]))
    [(0, 0), (1, 1)]
    """
    best = np.zeros(np.add(gains.shape, 1))
    for row, gain in enumerate(gains):
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(best[row, 1:], best[row, :-1] + gain))
    pairs, (row, column) = [], gains.shape
    while row and column:
        if best[row, column] == best[row - 1, column]:
            row -= 1
        elif best[row, column] == best[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            pairs.append((row, column))
    return pairs[::-1]
