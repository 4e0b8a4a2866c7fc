"""Loading training images exactly as the server reads them."""

from __future__ import annotations

from pathlib import Path

import cv2

from cuspid.inputs import file_bytes
from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.errors import InputError, InvalidLabels
from cuspid_ensemble.imaging.picture import Picture
from cuspid_ensemble.imaging.read import read_image


def read_picture(path: Path) -> Picture:
    try:
        return read_image(file_bytes(path))
    except InputError as error:
        raise InvalidLabels(f"{path}: {error}") from None


def narrowed(pixels: Grey, most_width: int) -> Grey:
    scale = min(1, most_width / pixels.shape[1])
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def load_picture(path: Path, most_width: int) -> Grey:
    """The picture as shown, made no wider than training needs."""
    return narrowed(read_picture(path).pixels, most_width)
