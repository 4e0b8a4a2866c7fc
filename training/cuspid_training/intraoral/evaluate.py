"""Scoring each of the served intraoral classifiers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cuspid import Client, Report
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.study import INTRAORAL
from cuspid_training.case_labels import LabelledCase, read_split
from cuspid_training.evaluation.collect import collect
from cuspid_training.evaluation.sections import Evaluation, Verdict, class_section
from cuspid_training.intraoral.labels import class_for


def read(paths: Sequence[Path], split: str, images: Path | None) -> list[LabelledCase]:
    return read_split(paths, INTRAORAL.name, split, images)


def evaluate(client: Client, labelled: list[LabelledCase]) -> Evaluation:
    shown = collect(client, (each.files[0] for each in labelled), study=INTRAORAL.name)
    first = next((each for each in shown.values() if isinstance(each, Report)), None)
    sections = {}
    for network, known in first.classifications.items() if first else ():
        verdicts = []
        for case in labelled:
            report = shown[case.files[0]]
            answer = report.classifications[network] if isinstance(report, Report) else None
            verdicts.append(Verdict(case.files[0], class_for(case, network), answer))
        if not {each.truth for each in verdicts} & known.probabilities.keys():
            raise InvalidLabels(
                f"The labels name none of the classes of {network}: "
                f"{', '.join(known.probabilities)}."
            )
        sections[network] = class_section(verdicts)
    return Evaluation.of(shown, sections)
