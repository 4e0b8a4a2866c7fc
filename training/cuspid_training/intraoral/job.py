"""Training one of the intraoral classifiers."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cuspid_ensemble.arrays import Array, Grey
from cuspid_ensemble.cards import Labeller
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.intraoral.conditions import HEALTHY, OTHER
from cuspid_ensemble.study import PANORAMIC, SINUS
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.case_labels import read_cases
from cuspid_training.examples import Example, Examples, as_input, in_batches
from cuspid_training.intraoral.labels import class_for, group_for
from cuspid_training.intraoral.network import Conditions, Options
from cuspid_training.jitter import jitter
from cuspid_training.job import Finished
from cuspid_training.loop import DEVICE, mixed_precision
from cuspid_training.negatives import no_radiograph, sample_pictures
from cuspid_training.pictures import load_picture, narrowed
from cuspid_training.recipe import Recipe

_RIGHT_WHEN_SURE = 0.9
_THRESHOLDS = np.arange(60, 100, 5) / 100
_STRANGER_WEIGHT = 0.3


class StudyJob:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe, options = recipe, recipe.options_as(Options)
        found = read_cases(Path(recipe.labels or data), recipe.study, data)
        names = [class_for(each, recipe.network) for each in found]
        self._groups = {
            name: group
            for name, case in zip(names, found, strict=True)
            if name not in (*HEALTHY, OTHER) and (group := group_for(case))
        }
        width = round(recipe.canvas.width * 1.3)
        self.examples = Examples(
            [
                Example((load_picture(case.files[0], width),), name, case.split, case.patient, None)
                for name, case in zip(names, found, strict=True)
            ]
        )
        self._photos = sample_pictures("train")
        self._other_studies = [narrowed(each.phantom(), width) for each in (PANORAMIC, SINUS)]
        count = len(self.examples.classes)
        self.network = Conditions(recipe.architecture, count, options, recipe.pretrained)

    def loss(self, rng: Generator) -> Tensor:
        """Softmax is often surest on what it has never seen, so strangers teach it even odds."""
        batch = self.examples.draw(self._recipe.batch, rng)
        strangers = [self._stranger(rng) for _ in range(max(1, len(batch) // 8))]
        pictures = [*(each.pictures[0] for each in batch), *strangers]
        with mixed_precision(on_cpu=False):  # Depthwise layers learn faster there in FP32.
            pooled = self._pooled([_varied(each, rng) for each in pictures])
        known, unknown = self.network.head(pooled.float()).split([len(batch), len(strangers)])
        loss = torch.nn.functional.cross_entropy(known, self._classes(batch), label_smoothing=0.05)
        return loss - _STRANGER_WEIGHT * torch.log_softmax(unknown, dim=1).mean()

    def val_loss(self) -> float:
        logits = self.network.head(self._all_pooled(self.examples.val))
        return float(torch.nn.functional.cross_entropy(logits, self._classes(self.examples.val)))

    @torch.no_grad()
    def finish(self) -> Finished:
        examples, network = self.examples, self.network.to(DEVICE)
        scores, classes = network.head(self._all_pooled(examples.val)).softmax(dim=1).max(dim=1)
        right = (classes == self._classes(examples.val)).cpu().numpy()
        output = Labeller(
            classes=examples.classes,
            groups={
                name: group for name, group in self._groups.items() if name in examples.classes
            },
            threshold=sure_from(scores.cpu().numpy(), right),
        )
        return Finished(FromPixels(network.cpu()), output, {"accuracy": float(right.mean())})

    def _stranger(self, rng: Generator) -> Grey:
        if rng.random() < 0.25:
            return self._other_studies[rng.integers(len(self._other_studies))]
        return no_radiograph(self._photos, rng)

    def _pooled(self, pictures: list[Grey]) -> Tensor:
        canvases = [paint(each, [self._recipe.canvas])[0] for each in pictures]
        return self.network.pooled(as_input(canvases))

    def _all_pooled(self, examples: list[Example[None]]) -> Tensor:
        batches = ([each.pictures[0] for each in batch] for batch in in_batches(examples))
        return torch.cat(list(map(self._pooled, batches)))

    def _classes(self, batch: list[Example[None]]) -> Tensor:
        return torch.tensor([self.examples.classes.index(e.label) for e in batch], device=DEVICE)


def sure_from(scores: Array, right: Array) -> float:
    """The lowest threshold at which nine in ten of the answers that are given are right."""
    for threshold in _THRESHOLDS:
        if (given := scores >= threshold).any() and right[given].mean() >= _RIGHT_WHEN_SURE:
            break
    return float(threshold)


def _varied(picture: Grey, rng: Generator) -> Grey:
    """Upper and lower, left and right teeth show the same conditions."""
    down, across = rng.choice((1, -1), 2)
    return jitter(np.ascontiguousarray(picture[::down, ::across]), rng)[0]
