"""Augmented batches for the detectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cuspid_ensemble.arrays import Array, Grey, Points
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.report import IMPACTED
from cuspid_training import augment
from cuspid_training.axes import tooth_axes
from cuspid_training.box_labels import Labelled, bounds
from cuspid_training.buried_teeth import bury_canines
from cuspid_training.dental_work import add_dental_work
from cuspid_training.pictures import load_picture

_MIRRORED_QUADRANT = {"1": "2", "2": "1", "3": "4", "4": "3"}
_LEAST_IN_VIEW = 0.4
_WITH_FINDINGS_WEIGHT = 3
_BURIED_FOR_IMPACTED, _BURIED_FOR_TEETH = 0.4, 0.15
_WITH_DENTAL_WORK = 0.4


@dataclass(frozen=True)
class Example:
    """Outlines and axes are in the image's pixels."""

    image: Grey
    labelled: Labelled
    outlines: list[Points]
    axes: Points

    @classmethod
    def of(cls, image: Grey, labelled: Labelled) -> Example:
        outlines = [outline * image.shape[::-1] for outline in labelled.outlines]
        if labelled.axes:
            axes = np.array(labelled.axes) * image.shape[::-1]
        elif all(name.isdigit() for name in labelled.names):
            axes = tooth_axes(list(map(int, labelled.names)), outlines)
        else:
            axes = np.full((len(outlines), 2, 2), np.nan)
        return cls(image, labelled, outlines, axes)

    @property
    def has_outlined_teeth(self) -> bool:
        return not self.labelled.axes and bool(np.isfinite(self.axes).any())

    def with_dental_work(self, rng: Generator) -> Example:
        image, replaced = add_dental_work(self.image, self.outlines, self.axes, rng)
        names = self.labelled.names
        return Example.of(image, self.labelled.only(set(names) - {names[i] for i in replaced}))


def mirrored_name(name: str) -> str:
    """A tooth's number changes side with the image; other classes stay as they are."""
    return _MIRRORED_QUADRANT[name[0]] + name[1] if name.isdigit() else name


class DetectionBatches:
    """Draws batches in the form that Ultralytics' losses take."""

    def __init__(
        self,
        images: Sequence[tuple[Labelled, float]],
        classes: tuple[str, ...],
        canvas: Canvas,
    ) -> None:
        self._classes, self._canvas = classes, canvas
        self._buried_share = _BURIED_FOR_IMPACTED if IMPACTED in classes else _BURIED_FOR_TEETH
        self._examples = [
            Example.of(load_picture(each.path, round(canvas.width * 1.1)), each)
            for each, _ in images
        ]
        weights = [w * (_WITH_FINDINGS_WEIGHT if each.names else 1) for each, w in images]
        self._chances = np.divide(weights, sum(weights))

    def draw(self, size: int, rng: Generator) -> dict[str, Tensor]:
        chosen = rng.choice(len(self._examples), size, p=self._chances)
        images, rows = zip(*(self.vary(self._examples[i], rng) for i in chosen), strict=True)
        table = torch.from_numpy(np.vstack(rows)).float()
        return {
            "img": torch.from_numpy(np.stack(images))[:, None],
            "batch_idx": torch.from_numpy(np.repeat(range(size), list(map(len, rows)))).float(),
            "cls": table[:, :1],
            "bboxes": table[:, 1:5],
            "keypoints": table[:, 5:].reshape(-1, 2, 3),
        }

    def vary(self, example: Example, rng: Generator) -> tuple[Grey, Array]:
        """A new canvas, and for each object its class, centre box and two axis keypoints."""
        if example.labelled.canines and rng.random() < self._buried_share:
            example = self._with_buried_canines(example, rng)
        elif example.has_outlined_teeth and rng.random() < _WITH_DENTAL_WORK:
            example = example.with_dental_work(rng)
        view, size_wh = augment.random_view(rng), augment.random_size(rng, self._canvas.width)
        image, inside = view.apply(example.image, size_wh)
        image = augment.fill_surround(image, inside, example.image, rng)
        image = augment.add_markings(augment.random_look(image, rng), rng)
        if rng.random() < 0.1:
            image = augment.cut_to_oval(image, rng)

        placement = self._canvas.place(size_wh)
        source_wh = (example.image.shape[1], example.image.shape[0])
        unit = (self._canvas.width, self._canvas.height)
        lengths = np.cumsum([len(outline) for outline in example.outlines], dtype=int)
        points = view.move(np.vstack([np.empty((0, 2)), *example.outlines]), source_wh, size_wh)
        whole = bounds(np.split(points, lengths)[:-1]).reshape(-1, 2, 2)
        cut = whole.clip(0, size_wh)
        in_view = np.ptp(cut, axis=1).prod(1) > _LEAST_IN_VIEW * np.ptp(whole, axis=1).prod(1)
        corners = placement.to_canvas(cut) / unit
        axes = placement.to_canvas(view.move(example.axes, source_wh, size_wh)) / unit
        keypoints = np.dstack([np.nan_to_num(axes), np.isfinite(axes[..., 0])]).reshape(-1, 6)
        names = example.labelled.names
        classes = [self._classes.index(mirrored_name(n) if view.mirror else n) for n in names]
        rows = np.column_stack([classes, corners.mean(axis=1), np.ptp(corners, axis=1), keypoints])
        return paint(image, [self._canvas])[0], rows[in_view]

    def _with_buried_canines(self, example: Example, rng: Generator) -> Example:
        labelled = example.labelled
        image, moved = bury_canines(example.image, labelled.canines, rng)
        if IMPACTED in self._classes:
            names = (*labelled.names, *[IMPACTED] * len(moved))
            outlines = (*labelled.outlines, *moved.values())
        else:
            names = labelled.names
            outlines = tuple(map(moved.get, names, labelled.outlines))
        return Example.of(image, Labelled(labelled.path, names, outlines))
