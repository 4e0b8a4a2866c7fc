"""From a coronal and a sagittal slice to the network's batch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cuspid_ensemble.errors import UnsuitableImage
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options
from cuspid_ensemble.study import Context, Prepared

_SMALLEST_WH = (32, 32)


def prepare(files: Sequence[bytes], options: Options, release: Release) -> Prepared:
    if len(files) != 2 or files[0] == files[1]:
        raise UnsuitableImage(
            "The periapical study takes two slices of one root: a coronal, then a sagittal one. "
            "To pair files, give them one name that differs only in `coronal` and `sagittal`."
        )
    coronal, sagittal = pictures = list(map(read_image, files))
    for picture in pictures:
        picture.check_usable(_SMALLEST_WH)
    canvases = [paint(each.pixels, [release.cards["lesion"].canvas]) for each in pictures]
    context = Context(options=options, image_wh=coronal.size_wh, second_wh=sagittal.size_wh)
    return context, {"lesion": np.array(canvases)}
