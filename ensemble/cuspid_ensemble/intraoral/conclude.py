"""From the intraoral classifiers' outputs to the report."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Labeller
from cuspid_ensemble.intraoral.conditions import HEALTHY, OTHER
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Classification, Finding, Note, Report
from cuspid_ensemble.study import Context

_UNSURE = Note(
    code="unsure",
    message="The model is not sure of any condition that it knows. That does not mean that the "
    "teeth are healthy.",
)
_NO_HEALTHY_CLASS = Note(
    code="no_healthy_class",
    message="The model learnt no healthy class, so it may name a condition on healthy teeth.",
)


def conclude(context: Context, outputs: Mapping[str, Array], release: Release) -> Report:
    labellers = {name: card.output_as(Labeller) for name, card in release.cards.items()}
    answers = {
        name: classify(outputs[name][0], each, context.threshold(each.threshold))
        for name, each in labellers.items()
    }
    findings: dict[str, Finding] = {}
    for each in sorted(answers.values(), key=lambda each: -each.score):
        if each.label and each.label not in (*findings, *HEALTHY, OTHER):
            findings[each.label] = Finding(
                label=each.label, score=each.score, box=context.whole_image, group=each.group
            )
    # A group is a finding only while none of its conditions is.
    named = {each.group for each in findings.values() if each.label != each.group}
    knows_health = [name for name, each in labellers.items() if {*each.classes} & {*HEALTHY}]
    healthy = bool(knows_health) and all(answers[name].label in HEALTHY for name in knows_health)
    unsure = not findings and not healthy
    return context.report(
        release,
        findings=[each for each in findings.values() if each.label not in named],
        classifications=answers,
        withheld=["findings"] * unsure,
        notes=[_UNSURE] if unsure else [] if knows_health else [_NO_HEALTHY_CLASS],
    )


def classify(raw: Array, labeller: Labeller, threshold: float) -> Classification:
    probabilities = dict(zip(labeller.classes, raw.tolist(), strict=True))
    best = labeller.classes[raw.argmax()]
    group = labeller.groups.get(best)
    within = np.array([labeller.groups.get(name) == group for name in labeller.classes])
    sure = probabilities[best] >= threshold
    # Even odds already favour a large group, so its share must beat those by as much.
    sure_of_group = raw[within].sum() > threshold + (1 - threshold) * within.mean() + 1e-3
    return Classification(
        label=best if sure else None,
        score=round(probabilities[best], 4),
        group=group if sure or sure_of_group else None,
        probabilities={name: round(each, 4) for name, each in probabilities.items()},
    )
