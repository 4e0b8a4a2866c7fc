"""Recognising a file by its content, and reading it."""

from __future__ import annotations

import logging
import warnings

from cuspid_ensemble.errors import InputError, UnreadableImage
from cuspid_ensemble.imaging.formats import sniff
from cuspid_ensemble.imaging.picture import Picture, check_bytes
from cuspid_ensemble.imaging.raster import read_raster, read_tiff

# These libraries quote the file's own values, a patient's name among them, when they complain.
for _library in ("pydicom", "tifffile", "imagecodecs", "PIL"):
    warnings.filterwarnings("ignore", module=_library)
    logging.getLogger(_library).setLevel(logging.CRITICAL)


def read_image(data: bytes) -> Picture:
    """Decode a DICOM, PNG, JPEG, TIFF or BMP file. Any fault in it raises an `InputError`."""
    check_bytes(len(data))
    if not data:
        raise UnreadableImage("The file is empty. Export the image again.")
    kind = sniff(data)
    if kind is None:
        raise UnreadableImage("This is not a DICOM, PNG, JPEG, TIFF or BMP file.")
    try:
        if kind == "DICOM":
            from cuspid_ensemble.imaging.dicom import read_dicom

            return read_dicom(data)
        return read_tiff(data) if kind == "TIFF" else read_raster(data, kind)
    except InputError:
        raise
    except Exception:  # Decoders raise all kinds, with messages that may hold patient data.
        raise UnreadableImage(
            f"The {kind} file is cut short or damaged. Export the image again."
        ) from None
