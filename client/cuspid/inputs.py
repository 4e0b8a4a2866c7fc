"""Turning what a caller has into the bytes of a file."""

from __future__ import annotations

import io
import os
import stat
from pathlib import Path
from typing import TypeAlias

import numpy as np

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.errors import UnreadableImage
from cuspid_ensemble.imaging.picture import check_bytes, check_pixels

Image: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Array
"""A path, a file's bytes, or pixels: (height, width), or (height, width, channels) as RGB."""


def source_of(image: Image) -> str | None:
    if isinstance(image, str | os.PathLike):
        return os.fsencode(image).decode(errors="backslashreplace")
    return None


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
