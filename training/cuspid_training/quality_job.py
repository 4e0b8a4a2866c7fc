"""Training the quality network."""

from __future__ import annotations

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from sklearn.metrics import roc_auc_score

from cuspid_ensemble.answers import read_answers
from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.cards import Classifier, Head
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.panoramic.checks import HEADS, QUESTIONS, SUITABILITY
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.box_labels import images_in
from cuspid_training.class_labels import Classified, read_classes
from cuspid_training.detection_sets import training_images
from cuspid_training.job import Finished, run_on
from cuspid_training.loop import DEVICE
from cuspid_training.negatives import not_panoramic, sample_pictures
from cuspid_training.pictures import load_picture
from cuspid_training.quality_data import QualityBatches, class_weights
from cuspid_training.quality_network import QualityViT, quality_loss
from cuspid_training.recipe import Recipe

# A head gives verdicts only if it reaches this AUC, on at least so many real val images each way.
LEAST_AUC = 0.75
FEWEST_EACH_WAY = 5


class QualityJob:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe = recipe
        labelled = [
            _with_split(e)
            for e in read_classes(recipe.home / (recipe.labels or ""), data, QUESTIONS)
        ]
        self._train = [each for each in labelled if each.split == "train"]
        self._val = [each for each in labelled if each.split == "val"]
        if not self._train:
            raise InvalidLabels("No row of the labels is for training.")
        listed = {each.path for each in labelled}
        unlabelled = [
            Classified(path, "train", {})
            for each in recipe.sets
            for path in images_in(data / each.folder / "images" / "train")
            if path not in listed
        ]
        canines = {
            image.path: image.canines
            for each in recipe.sets
            if each.impacted
            for image in training_images(each, recipe, data, None)
        }
        self._batches = QualityBatches(self._train, unlabelled, canines, recipe.canvas)
        drawn = self._batches.draw(min(400, 20 * recipe.steps), np.random.default_rng(recipe.seed))[
            1
        ]
        self._weights = [
            torch.tensor(class_weights(column, len(classes)), dtype=torch.float32, device=DEVICE)
            for column, classes in zip(drawn.T, HEADS.values(), strict=True)
        ]
        self.network = QualityViT(recipe.architecture, recipe.canvas, pretrained=not recipe.resumes)

    def loss(self, rng: Generator) -> torch.Tensor:
        batch = self._batches.draw(self._recipe.batch, rng)
        canvases, classes, objects = (torch.from_numpy(each).to(DEVICE) for each in batch)
        return quality_loss(self.network, canvases, classes, objects, self._weights)

    def finish(self) -> Finished:
        module, rng = FromPixels(self.network), np.random.default_rng(0)
        draft = Classifier(heads=tuple(self._head(name, False) for name in HEADS))
        results: dict[str, list[tuple[bool, float]]] = {name: [] for name in HEADS}

        def score(image: Grey, classes: dict[str, int]) -> None:
            answers = read_answers(run_on(module, image, self._recipe.canvas), draft)
            for name, index in classes.items():
                results[name].append((index > 0, answers[name].score))

        samples = sample_pictures("val")
        for each in self._val:
            image = load_picture(each.path, 2048)
            score(image, {**each.classes, SUITABILITY: 0})
            score(not_panoramic(image, samples, rng), {SUITABILITY: 1})
        aucs = {}
        for name, pairs in results.items():
            faults = sum(fault for fault, _ in pairs)
            if min(faults, len(pairs) - faults) >= FEWEST_EACH_WAY:
                aucs[name] = float(roc_auc_score(*zip(*pairs, strict=True)))
        heads = tuple(self._head(name, aucs.get(name, 0) >= LEAST_AUC) for name in HEADS)
        return Finished(module, Classifier(heads=heads), {f"auc_{n}": v for n, v in aucs.items()})

    def _head(self, name: str, validated: bool) -> Head:
        real = any(name in each.classes for each in self._train)
        evidence = self._recipe.evidence if real else "simulated"
        return Head(name=name, classes=HEADS[name], evidence=evidence, validated=validated)


def _with_split(image: Classified) -> Classified:
    """Where the labels name no split, a fifth of the images, fixed by their names, are val."""
    held_out = zlib.crc32(image.path.name.encode(errors="replace")) % 5 == 0
    return replace(image, split=image.split or ("val" if held_out else "train"))
