"""A study's labelled pictures in memory, divided into train and val."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.errors import InvalidLabels
from cuspid_training.loop import DEVICE
from cuspid_training.splitting import digest_of, held_out

log = logging.getLogger(__name__)

Extra = TypeVar("Extra")
_AT_ONCE = 16


@dataclass(frozen=True)
class Example(Generic[Extra]):
    pictures: tuple[Grey, ...]
    label: str
    split: str | None
    patient: str | None
    extra: Extra


class Examples(Generic[Extra]):
    def __init__(self, examples: Sequence[Example[Extra]]) -> None:
        used = [each for each in examples if each.split != "test"]
        digests = [digest_of(*each.pictures) for each in used]
        splits, labels = [each.split for each in used], [each.label for each in used]
        if len(set(labels)) < 2:
            raise InvalidLabels(
                f"Training needs two classes or more, and has: {min(labels, default='none')}."
            )
        val = held_out(splits, labels, [each.patient for each in used], digests)
        self.train = [each for each, out in zip(used, val, strict=True) if not out]
        self.val = [each for each, out in zip(used, val, strict=True) if out]
        counts = Counter(each.label for each in self.train)
        self.classes = tuple(sorted(counts))
        if unseen := set(labels) - set(counts):
            raise InvalidLabels(f"{min(unseen)} has too few images: none is left to train on.")
        # Rare classes are drawn more often than they occur, though not as often as common ones.
        weights = np.array([counts[each.label] ** -0.5 for each in self.train])
        self._chances = weights / weights.sum()
        told = [digests, labels, val.tolist(), [repr(each.extra) for each in used]]
        self.identity = hashlib.sha256(repr(told).encode()).hexdigest()
        listed = ", ".join(f"{name} {counts[name]}" for name in self.classes)
        log.info("Training on %d (%s), with %d held out", len(self.train), listed, len(self.val))

    def draw(self, size: int, rng: Generator) -> list[Example[Extra]]:
        return [self.train[i] for i in rng.choice(len(self.train), size, p=self._chances)]


def in_batches(examples: list[Example[Extra]]) -> Iterator[list[Example[Extra]]]:
    return (examples[i : i + _AT_ONCE] for i in range(0, len(examples), _AT_ONCE))


def as_input(canvases: Sequence[Grey]) -> Tensor:
    return torch.from_numpy(np.stack(canvases))[:, None].to(DEVICE) / 255
