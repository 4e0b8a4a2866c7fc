"""From the network's answers on a slice's views to the report."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cuspid_ensemble.arrays import Array, Points
from cuspid_ensemble.cards import Locator
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Classification, Finding, Note, Report
from cuspid_ensemble.sinus.outline import outline_in
from cuspid_ensemble.sinus.vote import count_votes
from cuspid_ensemble.study import Context

ECTOPIC = "ectopic_tooth"
_NOT_LOCATED = Note(
    code="not_located",
    message="The model suspects a tooth in a sinus, but gives it no place that anatomy allows.",
)


def conclude(context: Context, outputs: Mapping[str, Array], release: Release) -> Report:
    card = release.cards["ectopic"]
    threshold = context.threshold(card.output_as(Locator).threshold)
    chances, votes = count_votes(outputs["ectopic"])
    placement = card.canvas.place(context.image_wh)
    findings = []
    for vote in (each for each in votes if each.score >= threshold):
        on_canvas = vote.box * np.tile((card.canvas.width, card.canvas.height), 2)
        corners = placement.boxes_to_image(on_canvas).reshape(2, 2) / context.image_wh
        if np.ptp(corners, axis=0).all():  # Else it lies on the margin.
            outline = outline_in(outputs["picture"], corners.ravel())
            findings.append(
                Finding(
                    label=ECTOPIC,
                    score=round(vote.score, 4),
                    box=np.sort(_shown(corners, context), axis=0).ravel().tolist(),
                    side=vote.side,
                    outline=_shown(outline, context).tolist(),
                )
            )
    left, right = chances["left"], chances["right"]
    shares = np.outer((1 - right, right), (1 - left, left)).round(4).ravel().tolist()
    probabilities = dict(zip(("normal", "left", "right", "both"), shares, strict=True))
    label = list(probabilities)[(left >= threshold) + 2 * (right >= threshold)]
    lost = {side for side in chances if chances[side] >= threshold} - {f.side for f in findings}
    answer = Classification(label=label, score=probabilities[label], probabilities=probabilities)
    return context.report(
        release,
        findings=findings,
        classifications={"ectopic": answer},
        withheld=["findings"] if lost and not findings else [],
        notes=[_NOT_LOCATED] if lost else [],
    )


def _shown(points: Points, context: Context) -> Points:
    """From 0 to 1 across the turned slice to pixels of the slice as a viewer shows it."""
    flipped = (context.patient_right == "image_right", context.upside_down)
    return np.asarray((np.where(flipped, 1 - points, points) * context.image_wh).round(1))
