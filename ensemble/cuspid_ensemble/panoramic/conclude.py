"""From the panoramic networks' outputs to the report."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cuspid_ensemble.answers import Answer, read_answers
from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Classifier, Detector
from cuspid_ensemble.detections import Detections, box_iou, decode
from cuspid_ensemble.errors import UnsuitableImage
from cuspid_ensemble.fusion import fuse
from cuspid_ensemble.panoramic.angulation import winter_angle, winter_class
from cuspid_ensemble.panoramic.checks import ADVICE, DENTITION, DETECTORS, SUITABILITY
from cuspid_ensemble.panoramic.measure import measure
from cuspid_ensemble.panoramic.numbering import Teeth, number_teeth
from cuspid_ensemble.panoramic.quality import from_answer, judge
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import IMPACTED, Box, Check, Finding, Note, Report, Tooth
from cuspid_ensemble.study import PANORAMIC, Context

_FAINTEST_DETECTION = 0.001
_PERMANENT_FROM_YEARS = 13
_SAME_TOOTH_IOU = 0.3
_MIXED_DENTITION = Note(
    code="mixed_dentition",
    message="This looks like a child's mixed dentition, which Cuspid was not trained for. Tooth "
    "numbers, impacted teeth and the checks measured from teeth are withheld.",
)


def conclude(context: Context, outputs: Mapping[str, Array], release: Release) -> Report:
    cards, settings, options = release.cards, release.manifest.fusion, context.options
    answers: dict[str, Answer] = {}
    for name in ("quality", *ADVICE):
        if name in cards:
            answers |= read_answers(outputs[name][0], cards[name].output_as(Classifier))
    if answers[SUITABILITY].fault:
        raise UnsuitableImage(
            "This does not look like a whole, upright panoramic radiograph with bone shown "
            "bright. Check the picture, its rotation and the study."
        )

    faintest = _FAINTEST_DETECTION if options.detections else settings.skip_threshold
    seen = {n: decode(outputs[n][0], cards[n], context.image_wh, faintest) for n in DETECTORS}
    fused = fuse(seen, PANORAMIC.fused_classes(cards), context.image_wh, settings)
    numberer = cards["teeth"].output_as(Detector)
    fused = fused[fused.scores >= context.threshold(settings.threshold)]

    dentition = _dentition(answers.get(DENTITION), context.age_years)
    teeth = number_teeth(outputs["teeth"][0], cards["teeth"], context.image_wh)
    if dentition.is_fault:
        fused, teeth = fused[fused.labels != IMPACTED], {}
    # Names and measurements rest on the teeth that pass the card's threshold, whatever is shown.
    sure = {number: each for number, each in teeth.items() if each.score >= numberer.threshold}
    return context.report(
        release,
        findings=_findings(fused, sure, context),
        teeth=[
            Tooth(number=number, score=round(tooth.score, 4), box=_shown(tooth.xyxy, context))
            for number, tooth in sorted(teeth.items())
            if tooth.score >= context.threshold(numberer.threshold)
        ],
        quality=judge(answers, measure(sure), numberer.norms),
        dentition=dentition,
        withheld=["findings", "teeth"] if dentition.is_fault else [],
        notes=[_MIXED_DENTITION] if dentition.is_fault else [],
        detections={n: _findings(seen[n], {}, context) for n in seen if options.detections},
    )


def _dentition(answer: Answer | None, age_years: float | None) -> Check:
    if age_years is not None and age_years < _PERMANENT_FROM_YEARS:
        return Check(value="mixed", score=1, evidence="measurement")
    return from_answer(answer)


def _findings(found: Detections, teeth: Teeth, context: Context) -> list[Finding]:
    """Each impacted box takes the number of the tooth it covers, and no number goes out twice."""
    numbers = list(teeth)
    overlaps = box_iou(found.xyxy, np.array([teeth[n].xyxy for n in numbers]).reshape(-1, 4))
    findings, taken = [], set()
    for xyxy, score, label, overlap in zip(
        found.xyxy, found.scores, found.labels, overlaps, strict=True
    ):
        number = numbers[overlap.argmax()] if overlap.max(initial=0) >= _SAME_TOOTH_IOU else None
        if (label, number) in taken:
            number = None
        taken.add((label, number))
        angle = winter_angle(teeth, number) if number and label == IMPACTED else None
        findings.append(
            Finding(
                label=str(label),
                score=round(float(score), 4),
                box=_shown(xyxy, context),
                tooth=number,
                angulation=None if angle is None else winter_class(angle),
                angle_deg=None if angle is None else round(angle),
            )
        )
    return findings


def _shown(xyxy: Array, context: Context) -> Box:
    """Undo the mirroring that preprocessing applied."""
    x0, y0, x1, y1 = xyxy.tolist()
    if context.patient_right == "image_right":
        x0, x1 = context.image_wh[0] - x1, context.image_wh[0] - x0
    return round(x0, 1), round(y0, 1), round(x1, 1), round(y1, 1)
