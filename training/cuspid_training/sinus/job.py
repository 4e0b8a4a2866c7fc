"""Training the sinus network on the views that it is served with."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cuspid_ensemble.arrays import Boxes, Grey, Points
from cuspid_ensemble.cards import Locator
from cuspid_ensemble.detections import box_iou
from cuspid_ensemble.errors import InvalidOptions
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.sinus.views import SIDES, View, mirror, side_of
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.box_labels import bounds
from cuspid_training.examples import Example, Examples, as_input, in_batches
from cuspid_training.jitter import jitter
from cuspid_training.job import Finished
from cuspid_training.loop import DEVICE, mixed_precision
from cuspid_training.recipe import Recipe
from cuspid_training.sinus.labels import read_slices
from cuspid_training.sinus.network import EctopicTeeth, Options, joint_loss

Slice = Example[list[Points]]
Target = tuple[Grey, int, Boxes]
"""A canvas, its class and its box."""
_EMPTY_SHARE = 0.04


class StudyJob:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe, self._options = recipe, recipe.options_as(Options)
        if recipe.pretrained:
            raise InvalidOptions(
                "This network has no ImageNet weights. --from takes an earlier run."
            )
        self.examples = Examples(read_slices(data, recipe.labels, 2 * recipe.canvas.width))
        self.network = EctopicTeeth(recipe.canvas, self._options)

    def loss(self, rng: Generator) -> Tensor:
        batch = [self._varied(each, rng) for each in self.examples.draw(self._recipe.batch, rng)]
        return joint_loss(*self._run(batch), self._options.box_weight)

    def val_loss(self) -> float:
        return float(joint_loss(*self._on_val(), self._options.box_weight))

    @torch.no_grad()
    def finish(self) -> Finished:
        self.network.to(DEVICE)
        logits, boxes, classes, truth = (each.cpu().numpy() for each in self._on_val())
        figures = {"accuracy": float(np.mean(logits.argmax(axis=1) == classes))}
        if classes.any():
            figures["iou"] = float(
                box_iou(boxes[classes > 0], truth[classes > 0]).diagonal().mean()
            )
        return Finished(FromPixels(self.network.cpu()), Locator(), figures)

    def _run(self, batch: list[Target]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The network's logits and boxes, and the true classes and boxes."""
        canvases, classes, boxes = zip(*batch, strict=True)
        with mixed_precision():
            tokens = self.network.tokens(as_input(canvases))
        truth = torch.tensor(np.array(boxes), dtype=torch.float32, device=DEVICE)
        return *self.network.heads(tokens.float()), torch.tensor(classes, device=DEVICE), truth

    def _on_val(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        runs = [
            self._run([self._target(e.pictures[0], e.extra, View(s)) for e in each for s in SIDES])
            for each in in_batches(self.examples.val)
        ]
        logits, boxes, classes, truth = map(torch.cat, zip(*runs, strict=True))
        return logits, boxes, classes, truth

    def _varied(self, example: Slice, rng: Generator) -> Target:
        picture, matrix = jitter(example.pictures[0], rng, turn_deg=6)
        outlines = [cv2.transform(each[None], matrix)[0] for each in example.extra]
        if rng.random() < _EMPTY_SHARE:  # A volume's first and last slices hold only noise.
            picture, outlines = rng.permuted(picture // 16), []
        # The network can name one side only, so of two teeth one is always hidden.
        hidden = (None, *SIDES)[rng.integers(example.label == "both", 3)]
        return self._target(picture, outlines, View(hidden, mirrored=rng.random() < 0.5))

    def _target(self, picture: Grey, outlines: list[Points], view: View) -> Target:
        canvas = self._recipe.canvas
        placement = canvas.place((picture.shape[1], picture.shape[0]))
        unit = (canvas.width, canvas.height)
        boxes = bounds([placement.to_canvas(each) / unit for each in outlines])
        seen = [
            mirror(box) if view.mirrored else box for box in boxes if side_of(box) != view.hidden
        ]
        pixels = view.of(paint(picture, [canvas])[0])
        if not seen:
            return pixels, 0, np.zeros(4)
        largest = max(seen, key=lambda box: np.prod(box[2:] - box[:2]))
        return pixels, 1 + SIDES.index(side_of(largest)), largest
