"""Scoring the served panoramic study against labels."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress

import numpy as np

from cuspid import Client, Failure, Report
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.panoramic.checks import DENTITION, QUESTIONS
from cuspid_ensemble.panoramic.numbering import ARCHES
from cuspid_training.box_labels import Labelled
from cuspid_training.class_labels import Classified
from cuspid_training.evaluation.collect import Results, collect, finding_classes, scene
from cuspid_training.evaluation.figures import box_figures, check_figures
from cuspid_training.evaluation.sections import (
    WORST,
    Evaluation,
    Mistake,
    Section,
    box_section,
    roc_points,
)
from cuspid_training.evaluation.sets import Sets

_TEETH = {str(number) for arch in ARCHES for number in arch}
read = Sets.read


def evaluate(client: Client, sets: Sets) -> Evaluation:
    boxed = [each.path for each in sets.boxed]
    shown = collect(client, [*boxed, *(each.path for each in sets.classified)])
    ranked = collect(client, boxed, min_score=0, detections=True)
    sections = dict(_box_sections(sets.boxed, ranked, shown))
    for name in QUESTIONS:
        if asked := [each for each in sets.classified if name in each.classes]:
            sections[name] = _check_section(name, asked, shown)
    if not sections:
        labelled = sorted({name for each in sets.boxed for name in each.classes})
        raise InvalidLabels(
            f"The labels ({', '.join(labelled[:10])}) name nothing that the server reports: "
            f"{', '.join(sorted(finding_classes(ranked)))}, or FDI tooth numbers."
        )
    return Evaluation.of(shown, sections)


def _box_sections(
    boxed: list[Labelled], ranked: Results, shown: Results
) -> Iterator[tuple[str, Section]]:
    detectors = {n for each in ranked.values() if isinstance(each, Report) for n in each.detections}
    classes = finding_classes(ranked)
    parts = {"findings": classes, **dict.fromkeys(sorted(detectors), classes), "teeth": _TEETH}
    for part, names in parts.items():
        if not (images := [each for each in boxed if names & set(each.classes)]):
            continue
        every = [scene(each, ranked[each.path], part, names) for each in images]
        seen = None if part in detectors else [scene(e, shown[e.path], part, names) for e in images]
        section = box_section([each.path for each in images], every, seen)
        judged = [_was_judged(shown[each.path]) for each in images]
        if seen and any(judged) and not all(judged):
            section.figures["f1_where_judged"] = box_figures([], list(compress(seen, judged)))["f1"]
        yield part, section


def _was_judged(result: Report | Failure) -> bool:
    return isinstance(result, Report) and not result.withheld


def _check_section(name: str, images: list[Classified], shown: Results) -> Section:
    rows, kept = [], []
    for image in images:
        if isinstance(report := shown[image.path], Report):
            check = report.dentition if name == DENTITION else report.quality.get(name)
            if check and check.score is not None:
                verdict = np.nan if check.value == "not_assessed" else check.is_fault
                rows.append((image.classes[name] > 0, check.score, verdict))
                kept.append(image)
    faulty, scores, verdicts = np.array(rows, float).reshape(-1, 3).T
    truth = faulty > 0
    errors = np.abs(faulty - scores)
    worst = [
        Mistake(
            kept[i].path,
            f"labelled {QUESTIONS[name][kept[i].classes[name]]}, scored {scores[i]:.2f}",
        )
        for i in np.argsort(-errors)[:WORST]
        if errors[i] > 0.5
    ]
    return Section(
        kind="check",
        images=len(truth),
        positives=int(truth.sum()),
        figures=check_figures(truth, scores, verdicts),
        curve=roc_points(truth, scores),
        worst=worst,
    )
