"""Scoring the served periapical study, beside what always giving one answer would score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuspid import Client, Report
from cuspid_ensemble.study import PERIAPICAL
from cuspid_training.case_labels import LabelledCase, read_split
from cuspid_training.evaluation.collect import collect
from cuspid_training.evaluation.figures import Figure, bowker, check_figures, f1_figure
from cuspid_training.evaluation.sections import Evaluation, Verdict, class_section, roc_points
from cuspid_training.periapical.labels import class_for


def read(paths: Sequence[Path], split: str, images: Path | None) -> list[LabelledCase]:
    found = read_split(paths, PERIAPICAL.name, split, images)
    return [replace(each, label=class_for(each)) for each in found]


def evaluate(client: Client, labelled: list[LabelledCase]) -> Evaluation:
    shown = collect(client, (each.files for each in labelled), study=PERIAPICAL.name)
    verdicts, rows = [], []
    for case in labelled:
        if isinstance(report := shown[case.files], Report):
            answer = report.classifications["lesion"]
            verdicts.append(Verdict(case.files[0], case.label, answer))
            rows.append(
                (case.label == "lesion", answer.probabilities["lesion"], len(report.findings))
            )
        else:
            verdicts.append(Verdict(case.files[0], case.label, None))
    lesions, scores, said = np.array(rows, float).reshape(-1, 3).T
    truth, section = lesions > 0, class_section(verdicts)
    section.kind, section.positives = "check", int(truth.sum())
    section.curve = roc_points(truth, scores)
    section.figures = {
        **{name: section.figures[name] for name in ("accuracy", "majority_accuracy")},
        "f1": f1_figure(truth, said > 0),
        "always_lesion_f1": Figure.of(2 * truth.sum() / max(truth.sum() + len(truth), 1)),
        **check_figures(truth, scores, said),
        **bowker(list(zip(truth.tolist(), (said > 0).tolist(), strict=True))),
    }
    return Evaluation.of(shown, {"lesion": section})
