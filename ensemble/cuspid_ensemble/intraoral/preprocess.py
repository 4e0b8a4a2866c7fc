"""From a file to the intraoral classifiers' inputs."""

from __future__ import annotations

from collections.abc import Sequence

from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options
from cuspid_ensemble.study import Context, Prepared

_SMALLEST_WH = (16, 16)


def prepare(files: Sequence[bytes], options: Options, release: Release) -> Prepared:
    picture = read_image(files[0])
    picture.check_usable(_SMALLEST_WH)
    canvases = paint(picture.pixels, [card.canvas for card in release.cards.values()])
    context = Context(
        options=options, image_wh=picture.size_wh, patient_right=picture.patient_right
    )
    return context, {n: each[None, None] for n, each in zip(release.cards, canvases, strict=True)}
