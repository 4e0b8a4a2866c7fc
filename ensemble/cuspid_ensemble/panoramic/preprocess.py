"""From a file to the panoramic networks' inputs."""

from __future__ import annotations

from collections.abc import Sequence

import cv2

from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options
from cuspid_ensemble.study import PANORAMIC, Context, Prepared

_SMALLEST_WH = (256, 112)


def prepare(files: Sequence[bytes], options: Options, release: Release) -> Prepared:
    picture = read_image(files[0])
    picture.check_usable(_SMALLEST_WH)
    # The networks know one view: the patient's right on the left.
    mirrored = picture.patient_right == "image_right"
    pixels = cv2.flip(picture.pixels, 1) if mirrored else picture.pixels
    later = PANORAMIC.fed_by_restorer(release)
    cards = {name: card for name, card in release.cards.items() if name not in later}
    canvases = paint(pixels, [card.canvas for card in cards.values()])
    context = Context(
        options=options,
        image_wh=picture.size_wh,
        patient_right=picture.patient_right,
        age_years=picture.age_years,
    )
    return context, {name: each[None, None] for name, each in zip(cards, canvases, strict=True)}
