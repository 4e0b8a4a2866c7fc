"""What an evaluation holds, and the sections that several studies fill alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from sklearn.metrics import roc_curve

from cuspid import Classification, Failure, Report
from cuspid_ensemble.arrays import Array
from cuspid_ensemble.report import NOTICE, ModelInfo
from cuspid_training.box_metrics import Scene, precision_curves
from cuspid_training.evaluation.collect import Results
from cuspid_training.evaluation.figures import Figure, bowker, box_figures, class_figures

WORST = 6
NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Mistake:
    path: Path
    caption: str
    scene: Scene | None = None


@dataclass(frozen=True)
class Verdict:
    """One image's label, and what the server said of it."""

    path: Path
    truth: str
    said: Classification | None
    """None if it was refused."""

    @property
    def answer(self) -> str:
        return (self.said and self.said.label) or NO_ANSWER

    @property
    def score(self) -> float:
        return self.said.score if self.said else 0


class Section(BaseModel, arbitrary_types_allowed=True):
    kind: Literal["boxes", "check", "classes"]
    images: int
    positives: int | None = None
    """Labelled boxes, or images that have the fault."""
    figures: dict[str, Figure]
    curve: list[tuple[float, float]] = []
    """Recall and precision, or the false and true positive rates."""
    confusion: dict[str, dict[str, int]] = {}
    """How often each label got each answer."""
    worst: list[Mistake] = Field(default=[], exclude=True, repr=False)
    right: list[bool] = Field(default=[], exclude=True, repr=False)


class Evaluation(BaseModel):
    schema_version: Literal[1] = 1
    images: int
    failed: list[Failure]
    withheld: int
    models: dict[str, ModelInfo]
    sections: dict[str, Section]
    notice: str = NOTICE

    @classmethod
    def of(cls, shown: Results, sections: dict[str, Section]) -> Evaluation:
        reports = [each for each in shown.values() if isinstance(each, Report)]
        return cls(
            images=len(shown),
            failed=[each for each in shown.values() if isinstance(each, Failure)],
            withheld=sum(bool(each.withheld) for each in reports),
            models=reports[0].models if reports else {},
            sections=sections,
        )

    @property
    def caveat(self) -> str | None:
        if any(each.evidence == "phantom" for each in self.models.values()):
            return "This model learnt from drawings. These figures are not clinical accuracy."
        return None

    def compare(self, other: Evaluation) -> None:
        """Add Bowker's test of whether the two models are right equally often on these images."""
        for name, ours in self.sections.items():
            if ours.right and (theirs := other.sections.get(name)):
                ours.figures["other_accuracy"] = theirs.figures["accuracy"]
                tested = bowker(list(zip(ours.right, theirs.right, strict=True)))
                ours.figures |= {f"other_{key}": each for key, each in tested.items()}


def class_section(verdicts: Sequence[Verdict]) -> Section:
    """An image with no answer, refused or abstained on, counts as wrong."""
    truth = np.array([each.truth for each in verdicts])
    answers = np.array([each.answer for each in verdicts])
    counts = Counter(zip(truth.tolist(), answers.tolist(), strict=True))
    columns = sorted({*truth.tolist(), *answers.tolist()})
    wrong = [each for each in verdicts if each.answer not in (each.truth, NO_ANSWER)]
    return Section(
        kind="classes",
        images=len(verdicts),
        figures=class_figures(truth, answers, answers != NO_ANSWER),
        confusion={row: {c: counts[row, c] for c in columns} for row in sorted({*truth.tolist()})},
        worst=[
            Mistake(each.path, f"labelled {each.truth}, answered {each.answer} ({each.score:.2f})")
            for each in sorted(wrong, key=lambda each: -each.score)[:WORST]
        ],
        right=(truth == answers).tolist(),
    )


def box_section(paths: Sequence[Path], every: list[Scene], seen: list[Scene] | None) -> Section:
    """`every` holds all boxes, and `seen` those that a user is shown."""
    counts = np.array([each.counts(0)[1:] for each in seen or ()]).reshape(-1, 2)
    curves = precision_curves(every)
    return Section(
        kind="boxes",
        images=len(paths),
        positives=sum(len(each.truth) for each in every),
        figures=box_figures(every, seen),
        curve=[(i / 100, round(row.mean(), 4)) for i, row in enumerate(curves) if row.size],
        worst=[
            Mistake(paths[i], "{} false, {} missed".format(*counts[i]), seen[i])
            for i in np.argsort(-counts.sum(axis=1), kind="stable")[:WORST]
            if seen and counts[i].any()
        ],
    )


def roc_points(truth: Array, scores: Array) -> list[tuple[float, float]]:
    curve = roc_curve(truth, scores)[:2] if 0 < truth.sum() < len(truth) else ((), ())
    return [(round(x, 4), round(y, 4)) for x, y in zip(*curve, strict=True)]
