"""Weighted Boxes Fusion of several detectors' boxes."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
from ensemble_boxes import weighted_boxes_fusion

from cuspid_ensemble.detections import Detections, box_iou, suppress
from cuspid_ensemble.release import HIGHEST_THRESHOLD, Fusion

SURE = 0.8
"""A detector this sure of a box gets it reported, whatever the other says."""
_MOST_BOXES = 100


def fuse(
    seen: Mapping[str, Detections],
    classes: Mapping[str, Collection[str]],
    image_wh: tuple[int, int],
    settings: Fusion,
) -> Detections:
    """One box for each object. `classes` are those that each detector is able to report."""
    size = np.tile(image_wh, 2)
    if any(((each.xyxy < 0) | (each.xyxy > size)).any() for each in seen.values()):
        raise ValueError("Boxes must lie inside the image.")
    # Faint duplicates would drag a cluster's average down, and two sure ones would vote twice.
    votes = {}
    for name, each in seen.items():
        each = each[each.scores >= settings.skip_threshold]
        votes[name] = each[suppress(each.xyxy, each.labels, settings.iou_threshold)[:_MOST_BOXES]]
    names = np.array(sorted({label for each in votes.values() for label in each.labels}), str)
    weights = np.array([settings.weights.get(name, 1.0) for name in votes])
    xyxy, _, indices = weighted_boxes_fusion(
        [each.xyxy / size for each in votes.values()],
        [each.scores for each in votes.values()],
        [np.searchsorted(names, each.labels) for each in votes.values()],
        weights=weights,
        iou_thr=settings.iou_threshold,
    )
    xyxy, labels = xyxy.clip(0, 1) * size, names[indices.astype(int)]

    ballots = np.zeros((len(votes), len(labels)))
    for ballot, each in zip(ballots, votes.values(), strict=True):
        if len(each):
            fit = box_iou(each.xyxy, xyxy) * (each.labels[:, None] == labels)
            np.maximum.at(ballot, fit.argmax(axis=1), each.scores)
    say = weights[:, None] * [np.isin(labels, list(classes[name])) for name in votes]
    scores = ballots.max(axis=0)
    if settings.conf_type == "avg":
        average = (ballots * say).sum(axis=0) / say.sum(axis=0)
        scores = np.maximum(average, scores * HIGHEST_THRESHOLD / SURE)
    return Detections(xyxy, scores, labels)[np.argsort(-scores, kind="stable")]
