"""An evaluation as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
from contextlib import suppress

import cv2
import jinja2
import numpy as np

from cuspid.chart import line_chart
from cuspid.inputs import file_bytes, source_of
from cuspid_ensemble.errors import InputError
from cuspid_ensemble.imaging.read import read_image
from cuspid_training.evaluation.sections import Evaluation, Mistake, Section

_AXES = {"boxes": ("Recall", "Precision"), "check": ("1 - specificity", "Sensitivity")}
_WIDTH = 760
_MISSED_BGR, _FALSE_BGR, _RIGHT_BGR = (255, 190, 70), (70, 90, 255), (150, 150, 150)


def render(evaluation: Evaluation) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    return templates.get_template("page.html").render(
        evaluation=evaluation, curve=_curve, picture=_picture, source_of=source_of
    )


def _curve(section: Section) -> str:
    chart = line_chart({"": section.curve}, *_AXES[section.kind], most_xy=(1, 1))
    return _embedded("image/svg+xml", chart.encode())


def _picture(mistake: Mistake) -> str | None:
    with suppress(InputError):
        pixels = read_image(file_bytes(mistake.path)).pixels
        scale = _WIDTH / pixels.shape[1]
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        sheet = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR)
        if scene := mistake.scene:
            taken = scene.matches()
            missed = scene.truth[~np.isin(np.arange(len(scene.truth)), taken)]
            groups = (scene.found[taken >= 0], scene.found[taken < 0], missed)
            for boxes, colour in zip(groups, (_RIGHT_BGR, _FALSE_BGR, _MISSED_BGR), strict=True):
                for x0, y0, x1, y1 in (boxes.xyxy * scale).astype(int).tolist():
                    cv2.rectangle(sheet, (x0, y0), (x1, y1), colour, 1 + (colour != _RIGHT_BGR))
        return _embedded("image/jpeg", cv2.imencode(".jpg", sheet)[1].tobytes())
    return None


def _embedded(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
