"""From a file to the panoramic networks' inputs."""

from __future__ import annotations

import cv2

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.errors import UnsuitableImage
from cuspid_ensemble.imaging.levels import sample_of
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options
from cuspid_ensemble.study import PANORAMIC, Context

_SMALLEST_WH = (256, 112)


def prepare(data: bytes, options: Options, release: Release) -> tuple[Context, dict[str, Array]]:
    picture = read_image(data)
    height, width = picture.pixels.shape
    if width < _SMALLEST_WH[0] or height < _SMALLEST_WH[1]:
        raise UnsuitableImage(
            f"At {width} x {height} pixels the picture is too small to show teeth. A panoramic "
            "needs at least {} x {}.".format(*_SMALLEST_WH)
        )
    if len(set(sample_of(picture.pixels)[::7].tolist())) < 3:
        raise UnsuitableImage("The picture is blank. Check the exposure and export it again.")
    # The networks know one view: the patient's right on the left.
    mirrored = picture.patient_right == "image_right"
    pixels = cv2.flip(picture.pixels, 1) if mirrored else picture.pixels
    later = PANORAMIC.fed_by_restorer(release)
    cards = {name: card for name, card in release.cards.items() if name not in later}
    canvases = paint(pixels, [card.canvas for card in cards.values()])
    context = Context(
        options=options,
        image_wh=(width, height),
        patient_right=picture.patient_right,
        age_years=picture.age_years,
    )
    return context, {name: each[None, None] for name, each in zip(cards, canvases, strict=True)}
