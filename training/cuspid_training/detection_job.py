"""Training a detector: the teeth network, YOLO or RT-DETR."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Card, Detector, Norm
from cuspid_ensemble.detections import decode
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.panoramic.measure import SYMMETRIC, measure
from cuspid_ensemble.panoramic.numbering import number_teeth
from cuspid_ensemble.report import IMPACTED
from cuspid_export.ultralytics_graph import UltralyticsGraph
from cuspid_training.box_labels import Labelled, bounds, oval_in, read_yolo
from cuspid_training.box_metrics import Scene, average_precision
from cuspid_training.class_labels import read_rows
from cuspid_training.detection_data import DetectionBatches
from cuspid_training.detectors import build_detector, detection_loss
from cuspid_training.job import Finished, run_on
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import DataSet, Recipe

_BOX_OVER_OUTLINE = 1.12  # People draw a box a little wider than the tooth.
_FEWEST_FOR_A_NORM = 10


class DetectionJob:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe, self._data = recipe, data
        self._train = [(each, s.weight) for s in recipe.sets for each in self._read(s, "train")]
        # Labels that a model made are for training only.
        self._val = [each for s in recipe.sets if not s.impacted for each in self._read(s, "val")]
        if not any(each.names for each, _ in self._train):
            raise InvalidLabels(
                f"No training image has a label among: {', '.join(recipe.classes)}."
            )
        self._batches = DetectionBatches(self._train, recipe.classes, recipe.canvas)
        self.network = build_detector(recipe.architecture, len(recipe.classes))
        self.network.model[: recipe.frozen_layers].requires_grad_(False)

    def loss(self, rng: Generator) -> Tensor:
        return detection_loss(self.network, self._batches.draw(self._recipe.batch, rng))

    def finish(self) -> Finished:
        recipe, graph = self._recipe, UltralyticsGraph(self.network)
        output = graph.describe(recipe.canvas, recipe.classes)
        scenes = [
            Scene.of(labelled, decode(raw, card, size_wh, 0.001), size_wh)
            for labelled, raw, card, size_wh in self._run(graph, output, self._val)
        ]
        if output.keypoints:
            output = output.model_copy(update={"norms": self._norms(graph, output)})
        scored = any(each.names for each in self._val)
        return Finished(graph, output, {"ap50": average_precision(scenes)} if scored else {})

    def _run(
        self, graph: UltralyticsGraph, output: Detector, images: list[Labelled]
    ) -> Iterator[tuple[Labelled, Array, Card, tuple[int, int]]]:
        card = Card.model_construct(canvas=self._recipe.canvas, output=output)
        for labelled in images:
            image = load_picture(labelled.path, 2048)
            yield (
                labelled,
                run_on(graph, image, card.canvas),
                card,
                (image.shape[1], image.shape[0]),
            )

    def _norms(self, graph: UltralyticsGraph, output: Detector) -> dict[str, Norm]:
        """The normal range of each measurement, as this network takes it on the training images."""
        seen: dict[str, list[float]] = {}
        for _, raw, card, size_wh in self._run(graph, output, [each for each, _ in self._train]):
            teeth = number_teeth(raw, card, size_wh)
            sure = {
                number: each for number, each in teeth.items() if each.score >= output.threshold
            }
            for name, value in measure(sure).items():
                seen.setdefault(name, []).append(value)
        norms = {}
        for name, values in seen.items():
            # Either side may be the wide or high one, so a unit's own lean is not taken as normal.
            median = SYMMETRIC.get(name, float(np.median(values)))
            spread = 1.4826 * float(np.median(np.abs(np.subtract(values, median))))
            if len(values) >= _FEWEST_FOR_A_NORM and spread > 0:
                norms[name] = Norm(median=round(median, 4), spread=round(spread, 4))
        return norms

    def _read(self, data_set: DataSet, split: str) -> list[Labelled]:
        images = read_yolo(self._data / data_set.folder, split)
        if data_set.impacted:
            rows = read_rows(self._recipe.home / data_set.impacted)
            listed = {self._data / row["image"]: tuple(row["impacted"].split()) for _, row in rows}
            images = [
                _as_impacted(each.only(listed[each.path])) for each in images if each.path in listed
            ]
        return [each.only(self._recipe.classes) for each in images]


def _as_impacted(teeth: Labelled) -> Labelled:
    corners = bounds(teeth.outlines).reshape(-1, 2, 2)
    boxes = (oval_in((low + high) / 2, (high - low) * _BOX_OVER_OUTLINE) for low, high in corners)
    return Labelled(teeth.path, (IMPACTED,) * len(corners), tuple(boxes))
