"""Drawing a report over its radiograph."""

from __future__ import annotations

from functools import lru_cache

import cv2
import kornia_rs
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from cuspid.inputs import Case
from cuspid.panels import Panel, lay_out
from cuspid_ensemble.arrays import Array
from cuspid_ensemble.report import NOTICE, Finding, Report
from cuspid_ensemble.study import PANORAMIC

Colour = tuple[int, int, int]
_FINDING: Colour = (255, 176, 46)
_TOOTH: Colour = (120, 214, 255)
_FAULT: Colour = (255, 128, 116)
_OUTLINE: Colour = (90, 230, 130)
_HEAT: Colour = (255, 96, 32)
_PLAIN: Colour = (228, 232, 238)
_FAINT: Colour = (160, 168, 180)


def draw_overlay(image: Case, report: Report) -> bytes:
    """A PNG file with the report drawn on it. A panoramic keeps its own size."""
    grey, panels = lay_out(image, report)
    sheet = _Sheet(grey)
    if report.study == PANORAMIC.name:
        _draw_teeth(sheet, report)
    for panel, heat_map in zip(panels, report.heat_maps, strict=False):
        # The map has a hottest cell even on a sound root, so it fades with the lesion's score.
        lesion = report.classifications["lesion"].probabilities["lesion"]
        sheet.tint(panel, np.array(heat_map.values, np.float32) * lesion)
    for panel in panels:
        _draw_panel(sheet, panel, report)

    lines = [report.summary, *(_line(f) for f in report.findings if not report.is_located(f))]
    sheet.write("\n".join(lines), (sheet.width / 2, 0), "ma", _PLAIN)
    bottom = sheet.write(
        f"{report.evidence}\n{NOTICE}", (sheet.width, sheet.height), "rd", _FAINT, 0.66
    )
    bottom = bottom if sheet.width < 1000 else sheet.height
    for name, check in reversed(report.quality.items()):
        colour = _FAULT if check.is_fault else _PLAIN if check.value == "ok" else _FAINT
        line = f"{name}: {check.value}".replace("_", " ")
        bottom = sheet.write(line, (0, bottom), "ld", colour, 0.8)
    return bytes(kornia_rs.image.Image.fromarray(sheet.rgb).encode("png", compress_level=1))


def _draw_teeth(sheet: _Sheet, report: Report) -> None:
    named = {finding.tooth for finding in report.findings}
    for tooth in report.teeth:
        x0, y0, x1, y1 = tooth.box
        if tooth.number not in named:
            y, anchor = (y0, "md") if tooth.number < 30 else (y1, "ma")
            sheet.write(str(tooth.number), ((x0 + x1) / 2, y), anchor, _TOOTH, 0.72, plate=False)


def _draw_panel(sheet: _Sheet, panel: Panel, report: Report) -> None:
    (left, top), (width, height) = panel.corner_xy, panel.size_wh
    for finding in report.findings:
        if finding.slice == panel.slice and report.is_located(finding):
            x0, y0, x1, y1 = box = tuple(panel.place(finding.box).ravel())
            sheet.frame(box, _FINDING)
            sheet.trace(panel.place(finding.outline), _OUTLINE)
            # Labels go outwards and away from the bite, where they hide no other tooth.
            upper = finding.tooth < 30 if finding.tooth else y0 + y1 < 2 * top + height
            x, side = (x1, "r") if x0 + x1 < 2 * left + width else (x0, "l")
            y, edge = (y0 - sheet.unit, "d") if upper else (y1 + sheet.unit, "a")
            sheet.write(_line(finding).replace(", ", "\n"), (x, y), side + edge, _FINDING)
    if panel.caption:
        sheet.write(panel.caption, (left, top + height - 3 * sheet.unit), "ld", _PLAIN)
    if report.has_sides:
        sides = "RL" if report.patient_right == "image_left" else "LR"
        basis = report.laterality.replace("_", " ").replace("dicom", "DICOM")
        y = top + 2 * sheet.unit * (report.study != PANORAMIC.name)  # Below the summary.
        sheet.write(f"{sides[0]} ({basis})", (left, y), "la", _PLAIN, 1.2)
        sheet.write(f"{sides[1]} ({basis})", (left + width, y), "ra", _PLAIN, 1.2)


def _line(finding: Finding) -> str:
    return f"{finding.title}  {finding.score:.2f}"


class _Sheet:
    """Text is rendered in small patches, so a large image is never copied whole."""

    def __init__(self, grey: Array) -> None:
        self.rgb = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        self.height, self.width = grey.shape
        self.unit = max(11, self.width // 76, self.height // 40)

    def frame(self, box: tuple[float, ...], colour: Colour) -> None:
        x0, y0, x1, y1 = map(round, box)
        cv2.rectangle(self.rgb, (x0, y0), (x1, y1), colour, max(1, self.unit // 9))

    def trace(self, outline: Array, colour: Colour) -> None:
        cv2.polylines(self.rgb, [outline.astype(np.int32)], True, colour, max(1, self.unit // 9))

    def tint(self, panel: Panel, heat: Array) -> None:
        (x, y), (width, height) = panel.corner_xy, panel.size_wh
        share = 0.55 * cv2.resize(heat, panel.size_wh, interpolation=cv2.INTER_CUBIC).clip(0, 1)
        patch = self.rgb[y : y + height, x : x + width]
        patch[:] = cv2.blendLinear(patch, np.full_like(patch, _HEAT), 1 - share, share)

    def write(
        self,
        text: str,
        at_xy: tuple[float, float],
        anchor: str,
        colour: Colour,
        size: float = 1,
        *,
        plate: bool = True,
    ) -> int:
        """Write at a corner or edge, kept inside the sheet, and return the top of the text.

        `anchor` is left, middle or right, then `a` for the top or `d` for the bottom.
        """
        ink = _lettering(text, max(8, round(self.unit * size)))[: self.height, : self.width]
        height, width = ink.shape[:2]
        x = int(np.clip(at_xy[0] - width * "lmr".index(anchor[0]) / 2, 0, self.width - width))
        y = int(np.clip(at_xy[1] - height * (anchor[1] == "d"), 0, self.height - height))
        patch = self.rgb[y : y + height, x : x + width]
        shade = 0.72 if plate else cv2.dilate(ink, np.ones((5, 5)))[..., None] * 0.6
        patch[:] = patch * (1 - shade) * (1 - ink) + ink * np.array(colour, np.float32)
        return y


@lru_cache(maxsize=256)
def _lettering(text: str, size: int) -> Array:
    """How much ink covers each pixel, (height, width, 1), with a margin."""
    font, margin = ImageFont.load_default(size), size // 4
    lines = text.split("\n")
    step = round(size * 1.2)
    width = max(round(font.getlength(line)) for line in lines)
    mask = Pillow.new("L", (width + 4 * margin, step * len(lines) + 2 * margin))
    for row, line in enumerate(lines):
        ImageDraw.Draw(mask).text((2 * margin, margin + row * step), line, 255, font)
    return np.asarray(mask, np.float32)[..., None] / 255
