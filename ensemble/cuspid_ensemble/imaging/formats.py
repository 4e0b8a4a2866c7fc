"""Telling file formats apart by their first bytes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal

Format = Literal["DICOM", "PNG", "JPEG", "TIFF", "BMP"]

SUFFIXES = {".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}

# DICOM comes first, because its preamble may hold a TIFF header.
_SIGNATURES: dict[Format, bytes] = {
    "DICOM": rb".{128}DICM|DICM\x02\x00|[\x02\x08]\x00[\x00-\x20]\x00(?:[A-Z]{2}|.\x00\x00\x00)",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "BMP": rb"BM.{12}.\x00\x00\x00",
}


def sniff(start: bytes) -> Format | None:
    return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start, re.S)), None)


def looks_like_image(path: Path) -> bool:
    """By its suffix, or by its content, because DICOM files often have none."""
    with path.open("rb") as file:
        return path.suffix.lower() in SUFFIXES or sniff(file.read(132)) is not None
