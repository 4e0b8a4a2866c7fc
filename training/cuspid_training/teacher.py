"""Numbering the teeth of unlabelled radiographs, for a network to learn from.

A trained network looks at each picture several ways. On a picture unlike those it learnt from, what
the looks agree on is right more often than any one of them.
"""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cuspid_ensemble.arrays import Array, Boxes, Grey
from cuspid_ensemble.cards import CARD_FILE, ONNX_FILE, Card, Detector
from cuspid_ensemble.detections import box_iou, suppress
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.panoramic.numbering import Teeth, in_arch_order, number_teeth
from cuspid_ensemble.runtimes.cpu import CpuNetwork
from cuspid_training.detection_data import mirrored_name

_FILLS = ((0.6, 0.55), (0.72, 0.68), (0.82, 0.55))
"""How much of a closer look's width and height the teeth take up."""
_LEAST_EXTENT = 0.4  # Of the picture, so that a few teeth are not blown up.
_SURE = 0.5
_SAME_TOOTH_IOU = 0.5


class _Look(NamedTuple):
    """A row for each tooth, in the whole picture's pixels."""

    xyxy: Boxes
    scores: Array
    keypoints: Array


class Teacher:
    def __init__(self, folder: Path) -> None:
        self._card = Card.load(folder / CARD_FILE)
        self._classes = self._card.output_as(Detector).classes
        self._network = CpuNetwork(folder / ONNX_FILE)

    def teeth(self, image: Grey) -> Teeth:
        size_wh, mirrors = np.array(image.shape[::-1]), (False, True)
        looks = [self._look(image, np.zeros(2, int), size_wh, mirror) for mirror in mirrors]
        corners = looks[0].xyxy[looks[0].scores.max(axis=1) > _SURE].reshape(-1, 2)
        if not len(corners):
            return {}
        centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
        extent = np.maximum(np.ptp(corners, axis=0), size_wh * _LEAST_EXTENT)
        for fill, mirror in product(_FILLS, mirrors):
            window_wh = (extent / fill).astype(int)
            looks.append(self._look(image, (centre - window_wh / 2).astype(int), window_wh, mirror))
        return self._agreed(looks)

    def _agreed(self, looks: list[_Look]) -> Teeth:
        xyxy, scores, keypoints = map(np.concatenate, zip(*looks, strict=True))
        overlaps, sure = box_iou(xyxy, xyxy), scores.max(axis=1)
        # The box that most others resemble stands for its tooth.
        order = np.argsort(-(overlaps**2 * (overlaps > _SAME_TOOTH_IOU)) @ sure)
        leaders = order[suppress(xyxy[order], np.zeros(len(xyxy)), _SAME_TOOTH_IOU)]
        owned = overlaps[leaders].argmax(axis=0) == np.arange(len(leaders))[:, None]
        share = owned * sure / (owned @ sure)[:, None]
        mean_scores = owned @ scores / len(looks)
        return in_arch_order(
            share @ xyxy, mean_scores, np.tensordot(share, keypoints, axes=1), self._classes
        )

    def _look(self, image: Grey, corner_xy: Array, size_wh: Array, mirror: bool) -> _Look:
        columns, rows = (np.arange(n) + start for n, start in zip(size_wh, corner_xy, strict=True))
        columns = columns[::-1] if mirror else columns
        window = image.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        raw = self._network(paint(window, [self._card.canvas])[0][None, None])[0]
        teeth = number_teeth(raw, self._card, (len(columns), len(rows)))

        points = np.reshape([[*t.xyxy, *t.crown, *t.root] for t in teeth.values()], (-1, 4, 2))
        if mirror:
            points[..., 0] = len(columns) - points[..., 0]
        points += corner_xy
        scores = np.zeros((len(teeth), len(self._classes)))
        for row, (name, tooth) in enumerate((str(n), each) for n, each in teeth.items()):
            scores[row, self._classes.index(mirrored_name(name) if mirror else name)] = tooth.score
        seen = np.repeat([tooth.axis_score for tooth in teeth.values()], 2).reshape(-1, 2)
        xyxy = np.sort(points[:, :2], axis=1).reshape(-1, 4)
        return _Look(xyxy, scores, np.dstack([points[:, 2:], seen]))
