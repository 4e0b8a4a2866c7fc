"""How well boxes match their labels at IoU 0.5, by COCO's rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.detections import Detections, box_iou
from cuspid_training.box_labels import Labelled, bounds

IOU = 0.5


@dataclass(frozen=True)
class Scene:
    """One image's labels and what was found on it."""

    truth: Detections
    found: Detections

    @classmethod
    def of(cls, labelled: Labelled, found: Detections, size_wh: tuple[int, int]) -> Scene:
        xyxy = bounds(labelled.outlines) * np.tile(size_wh, 2)
        return cls(Detections(xyxy, np.ones(len(xyxy)), np.array(labelled.names, str)), found)

    def matches(self) -> Array:
        """For each found box, surest first, the label that it takes, or -1."""
        overlaps = box_iou(self.found.xyxy, self.truth.xyxy)
        overlaps *= self.found.labels[:, None] == self.truth.labels
        taken = np.full(len(self.found), -1)
        for index, row in enumerate(overlaps):
            if row.max(initial=0) >= IOU:
                taken[index] = row.argmax()
                overlaps[:, taken[index]] = 0
        return taken

    def counts(self, threshold: float) -> tuple[int, int, int]:
        """Right, false and missed boxes at a threshold."""
        shown = self.found.scores >= threshold
        right = int((self.matches()[shown] >= 0).sum())
        return right, int(shown.sum()) - right, len(self.truth) - right


def average_precision(scenes: Sequence[Scene]) -> float:
    """AP50, averaged over the classes that have labels."""
    curves = precision_curves(scenes)
    return float(curves.mean()) if curves.size else float("nan")


def precision_curves(scenes: Sequence[Scene]) -> Array:
    """Precision at 101 levels of recall, (101, classes)."""
    classes = {str(n): i for i, n in enumerate(sorted({n for s in scenes for n in s.truth.labels}))}

    def dataset(each_image: list[Detections]) -> COCO:
        boxes = [
            {"image_id": image, "category_id": classes[label], "score": score, "iscrowd": 0}
            | {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
            for image, each in enumerate(each_image)
            for (x0, y0, x1, y1), score, label in zip(
                each.xyxy.tolist(), each.scores.tolist(), each.labels.tolist(), strict=True
            )
            if label in classes
        ]
        return COCO(
            {
                "images": [{"id": image} for image in range(len(scenes))],
                "categories": [{"id": index} for index in classes.values()],
                "annotations": [box | {"id": index} for index, box in enumerate(boxes, start=1)],
            }
        )

    if not classes:
        return np.empty((101, 0))
    truth, found = dataset([s.truth for s in scenes]), dataset([s.found for s in scenes])
    evaluation = COCOeval_faster(
        truth, found, "bbox", ranges={"any": [0, 1e10]}, print_function=lambda *_: None
    )
    evaluation.params.iouThrs, evaluation.params.maxDets = np.array([IOU]), [100]
    evaluation.evaluate()
    evaluation.accumulate()
    curves: Array = evaluation.eval["precision"][0, :, :, 0, 0]
    return curves


def precision_recall_f1(counts: Array) -> Array:
    """From right, false and missed boxes along the last axis."""
    right, false, missed = np.moveaxis(counts, -1, 0)
    with np.errstate(invalid="ignore"):
        return np.stack(
            [
                right / (right + false),
                right / (right + missed),
                right / (right + (false + missed) / 2),
            ],
            axis=-1,
        )
