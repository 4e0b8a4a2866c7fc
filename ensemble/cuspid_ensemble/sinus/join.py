"""From the reports on a volume's slices to one report, with one finding for each tooth."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cuspid_ensemble.detections import box_iou
from cuspid_ensemble.report import Finding, Note, Report, Stack

_SAME_TOOTH_IOU = 0.1
_LONGEST_BREAK_MM = 3.0
_SHORTEST_TOOTH_MM = 1.5
_SPACING_IF_UNKNOWN_MM = 0.5  # Only for those two rules; it is never reported.


@dataclass(frozen=True)
class Seen:
    number: int
    """Of the slice."""
    finding: Finding


def join_slices(
    reports: Sequence[Report | None],
    positions_mm: Sequence[float | None],
    spacing_mm: float | None,
    missing: int,
) -> Report:
    """`reports` run from the feet up, with None for a slice that is blank or damaged."""
    step_mm = spacing_mm or _SPACING_IF_UNKNOWN_MM
    teeth = _follow(reports, longest_break=math.ceil(_LONGEST_BREAK_MM / step_mm))
    # Among hundreds of slices some will be wrong, but a tooth is many slices tall.
    fewest = min(math.ceil(_SHORTEST_TOOTH_MM / step_mm), math.ceil(len(reports) / 2))
    findings = [_one_finding(each, positions_mm) for each in teeth if len(each) >= fewest]
    analysed = {number: each for number, each in enumerate(reports, start=1) if each}
    doubted = [each for each in analysed.values() if each.withheld]
    unplaced = not findings and len(doubted) >= fewest
    notes = doubted[0].notes if unplaced else []
    if missing:
        message = (
            f"{missing} of the series' slices are missing or damaged, and a tooth in them "
            "would not be seen. Export the whole series again."
        )
        notes = [*notes, Note(code="missing_slices", message=message)]
    middle = list(analysed)[len(analysed) // 2]
    stack = Stack(slices=len(reports), spacing_mm=spacing_mm, missing=missing, middle=middle)
    return analysed[middle].model_copy(
        update={
            "findings": sorted(findings, key=lambda each: -each.score),
            "classifications": {},
            "withheld": ["findings"] * unplaced,
            "notes": notes,
            "volume": stack,
        }
    )


def _follow(reports: Sequence[Report | None], longest_break: int) -> list[list[Seen]]:
    """A box continues the tooth on its side that it overlaps, if that was seen just below."""
    teeth: list[list[Seen]] = []
    for number, report in enumerate(reports, start=1):
        for finding in report.findings if report else ():
            near = [
                tooth
                for tooth in teeth
                if tooth[-1].finding.side == finding.side
                and number - tooth[-1].number <= longest_break + 1
            ]
            lasts = np.array([tooth[-1].finding.box for tooth in near]).reshape(-1, 4)
            overlaps = box_iou(np.array([finding.box]), lasts)[0]
            if overlaps.max(initial=0) < _SAME_TOOTH_IOU:
                teeth.append([Seen(number, finding)])
            elif (tooth := near[overlaps.argmax()])[-1].number < number:
                tooth.append(Seen(number, finding))
    return teeth


def _one_finding(tooth: list[Seen], positions_mm: Sequence[float | None]) -> Finding:
    """It is shown on the middle one of its surer slices, and scored by their mean."""
    middle_score = np.median([each.finding.score for each in tooth])
    surer = [each for each in tooth if each.finding.score >= middle_score]
    shown = surer[len(surer) // 2]
    return shown.finding.model_copy(
        update={
            "score": round(fmean(each.finding.score for each in surer), 4),
            "slices": list(range(tooth[0].number, tooth[-1].number + 1)),
            "slice": shown.number,
            "position_mm": positions_mm[shown.number - 1],
        }
    )
