"""From an axial slice to the network's batch of views."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.errors import UnsuitableImage
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.imaging.picture import Picture
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options
from cuspid_ensemble.sinus.views import VIEWS
from cuspid_ensemble.study import SINUS, Context, Prepared

AXIAL = ("LP", "RP", "LA", "RA", None)
"""The directions that a slice may state. Without any, it is taken as seen from the feet."""
_SMALLEST_WH = (64, 64)


def prepare(files: Sequence[bytes], options: Options, release: Release) -> Prepared:
    picture = read_image(files[0])
    (mirrored, upside_down), pixels = flips(picture), from_the_feet(picture)
    picture.check_usable(_SMALLEST_WH)
    (canvas,) = paint(pixels, [release.cards["ectopic"].canvas])
    context = Context(
        options=options,
        image_wh=picture.size_wh,
        patient_right=("image_right" if mirrored else "image_left") if picture.directions else None,
        upside_down=upside_down,
    )
    return context, {
        "ectopic": np.array([view.of(canvas) for view in VIEWS])[:, None],
        "picture": cv2.resize(pixels, SINUS.carried["picture"]),
    }


def flips(picture: Picture) -> tuple[bool, bool]:
    """Whether x and y must be reversed to put the patient's right on the left and the nose up."""
    if picture.directions not in AXIAL:
        raise not_axial()
    directions = picture.directions or "LP"
    return "R" in directions, "A" in directions


def from_the_feet(picture: Picture) -> Grey:
    across, down = (-1 if each else 1 for each in flips(picture))
    return np.ascontiguousarray(picture.pixels[::down, ::across])


def not_axial() -> UnsuitableImage:
    return UnsuitableImage(
        "The sinus study takes axial slices whose rows run from side to side. This DICOM file "
        "states another plane. Export the axial series."
    )
