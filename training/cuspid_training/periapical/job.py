"""Training the periapical network. Both slices go through it, and their logits are averaged."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from sklearn.metrics import roc_auc_score
from torch import Tensor

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.cards import Explainer
from cuspid_ensemble.imaging.paint import paint
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.case_labels import read_cases
from cuspid_training.examples import Example, Examples, as_input, in_batches
from cuspid_training.jitter import jitter
from cuspid_training.job import Finished
from cuspid_training.loop import DEVICE, mixed_precision
from cuspid_training.periapical.labels import class_for
from cuspid_training.periapical.network import Lesions, Options
from cuspid_training.periapical.regularisers import regularise
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import Recipe


class StudyJob:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe, self._options = recipe, recipe.options_as(Options)
        found = read_cases(Path(recipe.labels or data), recipe.study, data)
        self.examples = Examples(
            [
                Example(
                    tuple(load_picture(file, recipe.canvas.width) for file in case.files),
                    *(class_for(case), case.split, case.patient, None),
                )
                for case in found
            ]
        )
        self.network = Lesions(recipe.canvas, self._options, recipe.pretrained)

    def loss(self, rng: Generator) -> Tensor:
        batch, options = self.examples.draw(self._recipe.batch, rng), self._options
        # Weights that were learnt elsewhere keep the normalisation that they came with.
        self.network.trunk.train(not (self._recipe.pretrained or self._recipe.resumes))
        with mixed_precision():
            logits = self._logits([_varied(p, rng) for each in batch for p in each.pictures])
        loss = torch.nn.functional.cross_entropy(logits, _classes(batch))
        if not options.regulariser:
            return loss
        dense = self.network.hidden.weight, self.network.last.weight
        return loss + options.strength * regularise(options.regulariser, logits.softmax(1), dense)

    def val_loss(self) -> float:
        classes = _classes(self.examples.val)
        return float(torch.nn.functional.cross_entropy(self._val_logits(), classes))

    @torch.no_grad()
    def finish(self) -> Finished:
        self.network.to(DEVICE)
        scores = self._val_logits().softmax(dim=1)[:, 1].cpu().numpy()
        truth = _classes(self.examples.val).cpu().numpy()
        figures = {
            "accuracy": float(np.mean((scores >= 0.5) == truth)),
            "majority_accuracy": float(max(truth.mean(), 1 - truth.mean())),
        }
        if np.ptp(truth):
            figures["auc"] = roc_auc_score(truth, scores)
        rows, columns = self.network.cells
        return Finished(
            FromPixels(self.network.cpu()), Explainer(rows=rows, columns=columns), figures
        )

    def _logits(self, slices: list[Grey]) -> Tensor:
        pixels = as_input([paint(each, [self._recipe.canvas])[0] for each in slices])
        return self.network.head(self.network.maps(pixels))[0].float().reshape(-1, 2, 2).mean(dim=1)

    def _val_logits(self) -> Tensor:
        batches = in_batches(self.examples.val)
        return torch.cat([self._logits([p for e in each for p in e.pictures]) for each in batches])


def _classes(batch: list[Example[None]]) -> Tensor:
    return torch.tensor([int(each.label == "lesion") for each in batch], device=DEVICE)


def _varied(picture: Grey, rng: Generator) -> Grey:
    return jitter(np.ascontiguousarray(picture[:, :: rng.choice((1, -1))]), rng)[0]
