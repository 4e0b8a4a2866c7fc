"""From a classifier's raw output to an answer for each of its heads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Classifier, Head


@dataclass(frozen=True)
class Answer:
    head: Head
    probabilities: Array

    @property
    def score(self) -> float:
        """The probability of anything but the sound class."""
        return float(np.clip(1 - self.probabilities[0], 0, 1))

    @property
    def fault(self) -> str | None:
        if self.score < self.head.threshold:
            return None
        return self.head.classes[1 + int(self.probabilities[1:].argmax())]


def read_answers(raw: Array, classifier: Classifier) -> dict[str, Answer]:
    ends = np.cumsum([len(head.classes) for head in classifier.heads])
    parts = zip(classifier.heads, np.split(raw, ends[:-1]), strict=True)
    return {head.name: Answer(head, probabilities) for head, probabilities in parts}
