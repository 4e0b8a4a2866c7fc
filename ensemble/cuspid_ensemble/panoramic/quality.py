"""The six quality verdicts, from the classifier's heads and from measurements of the teeth."""

from __future__ import annotations

import math
from collections.abc import Mapping

from cuspid_ensemble.answers import Answer
from cuspid_ensemble.cards import Norm
from cuspid_ensemble.panoramic.checks import ADVICE
from cuspid_ensemble.report import Check

_MEASUREMENTS = {
    "symmetry": ("left_to_right_width", "occlusal_tilt_deg"),
    "head_position": ("front_to_back_width",),
    "chin_position": ("occlusal_curve",),
}
# The normal range, in robust standard deviations. A third of real images have a chin fault, so
# the sound ones fill less of that measurement's spread.
_NORMAL_DEVIATIONS = {"symmetry": 2.0, "head_position": 2.0, "chin_position": 1.2}


def judge(
    answers: Mapping[str, Answer], measured: Mapping[str, float], norms: Mapping[str, Norm]
) -> dict[str, Check]:
    checks = {}
    for name in ADVICE:
        values = {key: measured[key] for key in _MEASUREMENTS.get(name, ()) if key in measured}
        deviations = [
            (value - norms[key].median) / norms[key].spread
            for key, value in values.items()
            if key in norms
        ]
        answer = answers.get(name)
        check = from_answer(answer)
        # A user's own classifier is reported as it is.
        if deviations and (check.value == "not_assessed" or check.evidence != "user-supplied"):
            check = _measured(name, deviations, check)
        checks[name] = check.model_copy(
            update={
                "advice": ADVICE[name].get(check.value),
                "measurements": {key: round(value, 3) for key, value in values.items()},
            }
        )
    return checks


def from_answer(answer: Answer | None) -> Check:
    if answer is None:
        return Check(value="not_assessed")
    value = (answer.fault or "ok") if answer.head.validated else "not_assessed"
    return Check(value=value, score=round(answer.score, 4), evidence=answer.head.evidence)


def _measured(name: str, deviations: list[float], classified: Check) -> Check:
    """The score passes one half where the teeth leave the normal range.

    Where the classifier has a verdict too, the two scores are averaged.
    """
    distance = math.hypot(*deviations) / len(deviations) ** 0.25
    score = 1 - 0.5 ** ((distance / _NORMAL_DEVIATIONS[name]) ** 2)
    measured = Check(value="ok", evidence="measurement")
    if classified.value != "not_assessed" and classified.score is not None:
        score, measured = (score + classified.score) / 2, classified
    fault = list(ADVICE[name])[0 if deviations[0] < 0 else -1]
    return measured.model_copy(
        update={"value": fault if score >= 0.5 else "ok", "score": round(score, 4)}
    )
