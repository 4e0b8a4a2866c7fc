"""From a detector's raw output to boxes on the image."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cuspid_ensemble.arrays import Array, Boxes
from cuspid_ensemble.cards import Card, Detector

_MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class Detections:
    """Boxes in image pixels, surest first."""

    xyxy: Boxes
    scores: Array
    labels: Array
    """Class names."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Array | slice) -> Detections:
        return Detections(self.xyxy[chosen], self.scores[chosen], self.labels[chosen])


def box_iou(first: Boxes, second: Boxes) -> Array:
    """Intersection over union of every pair, (len(first), len(second))."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    shared = (high - low).clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    iou: Array = shared / np.maximum(np.add.outer(*areas) - shared, 1e-9)
    return iou


def suppress(xyxy: Boxes, groups: Array, overlap: float) -> Array:
    """Indices left by greedy non-maximum suppression within each group. Input is surest first."""
    if len(xyxy) < 2:
        return np.arange(len(xyxy))
    xywh, ranks = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]), range(len(xyxy), 0, -1)
    numbered = np.unique(groups, return_inverse=True)[1].tolist()
    return np.asarray(cv2.dnn.NMSBoxesBatched(xywh.tolist(), list(ranks), numbered, 0, overlap))


def candidates(
    raw: Array, card: Card, image_wh: tuple[int, int], min_score: float
) -> tuple[Boxes, Array, Array]:
    """Boxes, class probabilities and keypoints in image pixels, surest first, unsuppressed."""
    detector = card.output_as(Detector)
    rows = raw.T if detector.layout == "yolo" else raw
    end = 4 + len(detector.classes)
    best = rows[:, 4:end].max(axis=1)
    sure = np.flatnonzero(best >= min_score)
    rows = rows[sure[np.argsort(-best[sure], kind="stable")[:_MOST_CANDIDATES]]].astype(float)

    unit = (card.canvas.width, card.canvas.height) if detector.layout == "detr" else (1, 1)
    centre, size = rows[:, :2] * unit, rows[:, 2:4] * unit
    placement = card.canvas.place(image_wh)
    xyxy = placement.boxes_to_image(np.hstack([centre - size / 2, centre + size / 2]))
    keypoints = rows[:, end:].reshape(len(rows), detector.keypoints, 3)
    keypoints[..., :2] = placement.to_image(keypoints[..., :2] * unit)
    on_image = (xyxy[:, 2:] - xyxy[:, :2] >= 1).all(axis=1)
    return xyxy[on_image], rows[on_image, 4:end], keypoints[on_image]


def decode(raw: Array, card: Card, image_wh: tuple[int, int], min_score: float) -> Detections:
    """One box for each object that a detector saw in one image."""
    detector = card.output_as(Detector)
    xyxy, probabilities, _ = candidates(raw, card, image_wh, min_score)
    classes = probabilities.argmax(axis=1)
    found = Detections(xyxy, probabilities.max(axis=1), np.array(detector.classes)[classes])
    return found[suppress(xyxy, classes, detector.overlap)]
