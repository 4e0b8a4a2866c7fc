"""The pictures that a report is shown on, side by side on one sheet."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cuspid.inputs import Case, files_of, volume_in
from cuspid_ensemble.arrays import Grey, Points
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.report import VIEWS, Report
from cuspid_ensemble.study import PANORAMIC

_LEAST_SIDE = 512
_MOST_COLUMNS, _MOST_PANELS = 3, 12


@dataclass(frozen=True)
class Panel:
    caption: str
    slice: int | None
    corner_xy: tuple[int, int]
    size_wh: tuple[int, int]
    scale: float

    def place(self, points: object) -> Points:
        """From the picture's own pixels to the sheet's."""
        return np.asarray(np.reshape(np.asarray(points), (-1, 2)) * self.scale + self.corner_xy)


def lay_out(case: Case, report: Report) -> tuple[Grey, list[Panel]]:
    """One picture keeps its size, unless it is too small to write on.

    A pair has both slices, and a volume each finding's slice, or else the middle one.
    """
    shown: list[tuple[str, int | None, bytes]]
    if report.volume and (volume := volume_in(case, report.study)):
        count = report.volume.slices
        numbers = {each.slice for each in report.findings[:_MOST_PANELS] if each.slice}
        chosen = sorted(numbers) or [report.volume.middle]
        shown = [(f"slice {n} of {count}", n, volume.file(n)) for n in chosen]
    else:
        files = files_of(case, report.study)
        captions = VIEWS if len(files) == 2 else [""]
        shown = [(caption, None, file) for caption, file in zip(captions, files, strict=True)]
    pictures = [read_image(file).pixels for *_, file in shown]

    height = pictures[0].shape[0]
    if report.study != PANORAMIC.name:
        height *= min(8, math.ceil(_LEAST_SIDE / min(pictures[0].shape)))
    scales = [height / each.shape[0] for each in pictures]
    pictures = [
        each if scale == 1 else cv2.resize(each, (round(each.shape[1] * scale), height))
        for each, scale in zip(pictures, scales, strict=True)
    ]
    width, panels = max(each.shape[1] for each in pictures), []
    for index, (caption, number, _) in enumerate(shown):
        row, column = divmod(index, _MOST_COLUMNS)
        size_wh = (pictures[index].shape[1], height)
        panels.append(
            Panel(caption, number, (column * width, row * height), size_wh, scales[index])
        )
    if len(pictures) == 1:
        return pictures[0], panels
    right, bottom = np.max([each.corner_xy for each in panels], axis=0)
    sheet = np.zeros((bottom + height, right + width), np.uint8)
    for panel, picture in zip(panels, pictures, strict=True):
        x, y = panel.corner_xy
        sheet[y : y + height, x : x + picture.shape[1]] = picture
    return sheet, panels
