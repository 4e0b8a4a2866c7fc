"""Turning what a caller has into the bytes of a file."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.errors import UnreadableImage, UnsuitableImage
from cuspid_ensemble.imaging.picture import check_bytes, check_pixels
from cuspid_ensemble.study import STUDIES, Takes

if TYPE_CHECKING:
    from cuspid.volume import Volume

Image: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Array
"""A path, a file's bytes, or pixels: (height, width), or (height, width, channels) as RGB."""
Case: TypeAlias = "Image | Sequence[Image] | Volume"
"""What gets one report: an image, a coronal and a sagittal slice, or a volume's files."""


class Slice(bytes):
    """A file that is known to hold one slice of a volume."""


def source_of(case: Case) -> str | None:
    if isinstance(case, str | os.PathLike):
        return os.fsencode(case).decode(errors="backslashreplace")
    return source_of(case[0]) if isinstance(case, list | tuple) and case else None


def files_of(case: Case, study: str) -> list[bytes]:
    """What one request carries."""
    if not isinstance(case, list | tuple):
        return [file_bytes(cast(Image, case))]
    if takes(study) != "pair" or not case:
        raise UnsuitableImage(f"The {study} study does not take {len(case)} images as one input.")
    return list(map(file_bytes, case))


def volume_in(case: Case, study: str) -> Volume | None:
    """The volume that an input holds, or None if it goes to the server in one request."""
    if takes(study) != "volume" or isinstance(case, Slice):
        return None
    from cuspid.volume import open_volume

    return open_volume(case)


def takes(study: str) -> Takes:
    return STUDIES[study].takes if study in STUDIES else "image"


def file_bytes(image: Image) -> bytes:
    if isinstance(image, str | os.PathLike):
        return _read(Path(image))
    if isinstance(image, np.ndarray):
        data = _as_tiff(image)
    elif isinstance(image, bytes | bytearray | memoryview):
        data = bytes(image)
    else:
        raise TypeError(f"Give a path, bytes or a NumPy array, not {type(image).__name__}.")
    check_bytes(len(data))
    return data


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImage("This is not a regular file.")
        check_bytes(status.st_size)
        return path.read_bytes()
    except OSError as error:  # Its own text holds the path, which may name the patient.
        raise UnreadableImage(f"The file cannot be read: {error.strerror}.") from None


def _as_tiff(pixels: Array) -> bytes:
    import tifffile

    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if (
        pixels.ndim not in (2, 3)
        or channels > 4
        or not pixels.size
        or pixels.dtype.kind not in "uif"
    ):
        raise UnreadableImage(
            f"An image is numbers of shape (height, width) or (height, width, channels), not "
            f"{pixels.dtype} of shape {pixels.shape}."
        )
    check_pixels(pixels.shape[1], pixels.shape[0])
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if channels >= 3 else pixels[..., 0]
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack")
    return buffer.getvalue()
