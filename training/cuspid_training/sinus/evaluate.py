"""Scoring the served sinus study on boxed slices: the side, and the boxes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cuspid import Client, Failure, Report
from cuspid_ensemble.sinus.conclude import ECTOPIC
from cuspid_ensemble.sinus.views import mirror
from cuspid_ensemble.study import SINUS
from cuspid_training.box_labels import Labelled, bounds
from cuspid_training.evaluation.collect import collect, scene
from cuspid_training.evaluation.sections import Evaluation, Verdict, box_section, class_section
from cuspid_training.label_files import read_boxes
from cuspid_training.sinus.labels import class_of, only_teeth


def read(paths: Sequence[Path], split: str, images: Path | None) -> list[Labelled]:
    found = (only_teeth(each) for path in paths for each in read_boxes(path, split, images))
    return [Labelled(e.path, (ECTOPIC,) * len(e.names), e.outlines, (ECTOPIC,)) for e in found]


def evaluate(client: Client, labelled: list[Labelled]) -> Evaluation:
    paths = [each.path for each in labelled]
    shown = collect(client, paths, study=SINUS.name)
    ranked = collect(client, paths, study=SINUS.name, min_score=0)
    every, seen = (
        [scene(each, results[each.path], "findings", {ECTOPIC}) for each in labelled]
        for results in (ranked, shown)
    )
    sides = class_section([_verdict(each, shown[each.path]) for each in labelled])
    return Evaluation.of(shown, {"side": sides, "findings": box_section(paths, every, seen)})


def _verdict(labelled: Labelled, result: Report | Failure) -> Verdict:
    boxes, answer = bounds(labelled.outlines), None
    if isinstance(result, Report):
        boxes = mirror(boxes) if result.patient_right == "image_right" else boxes
        answer = result.classifications["ectopic"]
    return Verdict(labelled.path, class_of(boxes), answer)
