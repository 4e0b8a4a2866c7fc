"""Batches for the quality network: labelled radiographs, simulated faults, and other pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey, Points
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.panoramic.checks import HEADS, SUITABILITY
from cuspid_training import augment
from cuspid_training.buried_teeth import bury_canines
from cuspid_training.class_labels import Classified
from cuspid_training.foreign_objects import add_foreign_object
from cuspid_training.negatives import not_panoramic, sample_pictures
from cuspid_training.pictures import load_picture
from cuspid_training.warp import Warp

UNKNOWN = -1
_NOT_PANORAMIC_SHARE = 0.12
_UNLABELLED_SHARE = 0.06
_BURIED_SHARE = 0.3
_VISIBLE_GREYS, _VISIBLE_PIXELS = 36, 12
_SHAPE_CHECKS = ("symmetry", "head_position")


def class_weights(classes: Array, count: int) -> Array:
    """Inverse square root of each class's frequency, 1 on average over the images.

    The paper weights both the sampler and the loss. With the root in each, the two together
    undo an imbalance once, not twice.
    """
    seen = np.bincount(classes[classes != UNKNOWN], minlength=count)
    weights: Array = (seen + 1) ** -0.5
    return weights * max(1, seen.sum()) / (weights @ seen or 1)


class QualityBatches:
    def __init__(
        self,
        labelled: Sequence[Classified],
        unlabelled: Sequence[Classified],
        canines: Mapping[Path, Mapping[str, Points]],
        canvas: Canvas,
    ) -> None:
        self._canvas, self._samples = canvas, sample_pictures("train")
        every = [*labelled, *unlabelled]
        self._images = [load_picture(each.path, round(canvas.width * 2.4)) for each in every]
        self._classes = [each.classes for each in every]
        self._canines = [canines.get(each.path, {}) for each in every]
        table = np.array([_row(each.classes) for each in labelled])
        rarity = [
            np.append(class_weights(column, len(names)), 1)[column]
            for column, names in zip(table.T, HEADS.values(), strict=True)
        ]
        # A picture with few labels has less to teach.
        weights = np.max(rarity, axis=0) * (table != UNKNOWN).sum(axis=1).clip(1)
        extra = np.full(len(unlabelled), _UNLABELLED_SHARE / max(1, len(unlabelled)))
        chances = np.append(weights / weights.sum(), extra)
        self._chances = chances / chances.sum()
        self._unlabelled_checks = [
            c for c in _SHAPE_CHECKS if all(c not in k for k in self._classes)
        ]

    def draw(self, size: int, rng: Generator) -> tuple[Array, Array, Array]:
        """Canvases, their classes, (size, heads), and where on each a foreign object is.

        That map is 1 on an object, 0 where there is surely none, and `UNKNOWN` elsewhere.
        """
        chosen = rng.choice(len(self._images), size, p=self._chances)
        varied = [self._vary(i, rng) for i in chosen]
        images, classes, objects = zip(*varied, strict=True)
        canvases = [paint(image, [self._canvas]) for image in images]
        return np.array(canvases), np.array(list(map(_row, classes))), np.array(objects)

    def _vary(self, index: int, rng: Generator) -> tuple[Grey, dict[str, int], Array]:
        source, classes = self._images[index], dict(self._classes[index])
        size_wh = (self._canvas.width, self._canvas.height)
        objects = np.full(size_wh[::-1], UNKNOWN, np.float32)
        if rng.random() < _NOT_PANORAMIC_SHARE:
            other = not_panoramic(source, self._samples, rng)
            (other,) = paint(other, [self._canvas])
            if rng.random() < 0.6:
                other = augment.add_markings(augment.random_look(other, rng), rng)
            return other, {SUITABILITY: 1}, objects

        # With no real labels for a check, its head can only learn "distorted by us, or not".
        classes |= dict.fromkeys((SUITABILITY, *self._unlabelled_checks), 0)
        view = _simulate_position(_simulate_field(classes, rng), classes, rng)
        source = cv2.resize(
            source, [int(side * 1.15) for side in size_wh], interpolation=cv2.INTER_AREA
        )
        # Impacted canines must not pass for a child's, or their finding would be withheld.
        if self._canines[index] and rng.random() < _BURIED_SHARE:
            source = bury_canines(source, self._canines[index], rng)[0]
        image, inside = view.apply(source, size_wh)
        image = augment.fill_surround(image, inside, source, rng)
        if rng.random() < 0.8:
            image = augment.random_look(image, rng)
        if classes.get("foreign_object") == 0:
            objects[:] = 0
        # A fault is simulated only where the label is known. Otherwise unlabelled pictures would
        # only ever teach "fault", and so would whatever looks like them.
        if "foreign_object" in classes and rng.random() < 0.4:
            marked = add_foreign_object(image, rng)
            # On bone that is already white, metal adds nothing to see.
            if (visible := marked - image > _VISIBLE_GREYS).sum() > _VISIBLE_PIXELS:
                objects[marked - image > _VISIBLE_GREYS // 3] = UNKNOWN
                image, classes["foreign_object"], objects[visible] = marked, 1, 1
        return augment.add_markings(image, rng), classes, objects


def _simulate_field(classes: dict[str, int], rng: Generator) -> Warp:
    """Choose the field of view, and mend the labels that it changes."""
    margins = rng.uniform(-0.01, 0.005, 4)  # left, top, right, bottom; above 0 shows more
    kind = rng.random()
    if kind < 0.17:
        edge = rng.choice(4, p=[0.12, 0.3, 0.12, 0.46])
        margins[edge] = -rng.uniform(*[(0.13, 0.2), (0.2, 0.3), (0.13, 0.2), (0.14, 0.26)][edge])
        if "coverage" in classes:
            classes["coverage"] = 1
        if classes.get("foreign_object"):
            del classes["foreign_object"]
    elif kind < 0.5:
        margins = np.tile(rng.uniform(0, (0.2, 0.1)), 2) * rng.uniform(0.7, 1.3, 4)
        if classes.get("coverage"):
            del classes["coverage"]
    low, high = -1 - 2 * margins[:2], 1 + 2 * margins[2:]
    scale, shift = 2 / (high - low), -(high + low) / (high - low)
    return Warp(
        scale_xy=(scale[0], scale[1]),
        shift_xy=(shift[0], shift[1]),
        roll_deg=rng.normal(0, 0.8),
        mirror=bool(rng.random() < 0.5),
    )


def _simulate_position(view: Warp, classes: dict[str, int], rng: Generator) -> Warp:
    """Distort the jaws as a wrong head position would, only where the label stays certain."""
    if "chin_position" in classes and rng.random() < 0.25:
        fault = classes["chin_position"] = classes["chin_position"] or int(rng.integers(1, 3))
        bend = rng.uniform(0.18, 0.34)
        # Zooming in hides the bent edges, which would give the answer away.
        scale_xy = (view.scale_xy[0], max(view.scale_xy[1], 1 + 0.6 * bend))
        view = replace(view, smile=bend * (-1 if fault == 1 else 1), scale_xy=scale_xy)
        classes.pop("coverage", None)
    if classes.get("symmetry") == 0 and rng.random() < 0.25:
        classes["symmetry"] = 1
        view = replace(view, lopsided=rng.uniform(0.14, 0.35) * rng.choice([-1, 1]))
    if classes.get("head_position") == 0 and rng.random() < 0.25:
        fault = classes["head_position"] = int(rng.integers(1, 3))
        view = replace(view, front=rng.uniform(0.3, 0.55) * (-1 if fault == 1 else 1))
    return view


def _row(classes: Mapping[str, int]) -> list[int]:
    return [classes.get(head, UNKNOWN) for head in HEADS]
