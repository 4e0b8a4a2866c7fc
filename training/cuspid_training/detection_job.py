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
from cuspid_export.ultralytics_graph import UltralyticsGraph
from cuspid_training.box_labels import Labelled
from cuspid_training.box_metrics import Scene, average_precision
from cuspid_training.detection_data import DetectionBatches
from cuspid_training.detection_sets import training_images, val_images
from cuspid_training.detectors import build_detector, detection_loss
from cuspid_training.job import Finished, run_on
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import Recipe

_FEWEST_FOR_A_NORM = 10


class DetectionJob:
    def __init__(self, recipe: Recipe, data: Path, start: Path | None) -> None:
        self._recipe = recipe
        self._val = [each for s in recipe.sets for each in val_images(s, recipe, data)]
        self._sets = [(s, training_images(s, recipe, data, start)) for s in recipe.sets]
        weighted = [(each, s.weight) for s, images in self._sets for each in images]
        if not any(each.names for each, _ in weighted):
            raise InvalidLabels(
                f"No training image has a label among: {', '.join(recipe.classes)}."
            )
        self._batches = DetectionBatches(weighted, recipe.classes, recipe.canvas)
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
        """The normal range of each measurement, as this network takes it on the training images.

        Taught ones are left out: photos of films are tilted, and archives stretch pictures.
        """
        seen: dict[str, list[float]] = {}
        outlined = [each for s, images in self._sets if not s.taught for each in images]
        for _, raw, card, size_wh in self._run(graph, output, outlined):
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
