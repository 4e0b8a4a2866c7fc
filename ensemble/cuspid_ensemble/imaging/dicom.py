"""DICOM files: the header, and the stored pixel values."""

from __future__ import annotations

import io
import os
import re
import zlib
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, BinaryIO, Literal

import imagecodecs
import numpy as np
import pydicom
from PIL import Jpeg2KImagePlugin
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.filereader import data_element_generator, read_dataset, read_preamble

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.errors import UnreadableImage, UnsuitableImage
from cuspid_ensemble.imaging.dicom_frames import directions, frame_count, frame_size, frame_tags
from cuspid_ensemble.imaging.dicom_tone import as_shown
from cuspid_ensemble.imaging.picture import MAX_BYTES, Picture, check_bytes, check_pixels

_CODECS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg8_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(
        uid.JPEG2000TransferSyntaxes, partial(imagecodecs.jpeg2k_decode, numthreads=os.cpu_count())
    ),
}
_END_OF_IMAGE = b"\xff\xd9"
_YEARS_PER = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1}


def read_dicom(data: bytes) -> Picture:
    header, rest = read_header(data)
    if "Rows" not in header or "Columns" not in header:
        raise UnreadableImage("The DICOM file holds no picture, or is cut short before it.")
    if (frames := frame_count(header)) > 1:
        raise UnsuitableImage(
            f"The DICOM file holds {frames} frames, not one picture. A CBCT volume goes to the "
            "sinus study, slice by slice."
        )
    check_pixels(header.Columns, header.Rows)
    if header.get("SamplesPerPixel", 1) > 4:
        raise ValueError
    header.update(frame_tags(header, 0))
    shown = as_shown(_stored_values(header, rest), header)
    return Picture(shown, _patient_right(header), _age_years(header), directions(header))


def read_header(file: bytes | BinaryIO) -> tuple[Dataset, Any]:
    """Everything before the pixels, and a stream that stands at them."""
    stream = io.BytesIO(file) if isinstance(file, bytes) else file
    start = stream.read(1024)
    stream.seek(0)
    if start.startswith(b"DICM\x02\x00"):
        stream = io.BytesIO(bytes(128) + stream.read())
    if uid.DeflatedExplicitVRLittleEndian.encode() in start:
        _check_inflated_size(stream)
    header = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
    if "TransferSyntaxUID" not in header.file_meta:
        implicit = header.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    return header, header.buffer or stream


def _check_inflated_size(stream: BinaryIO) -> None:
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        check_bytes(len(zlib.decompressobj(-15).decompress(stream.read(), MAX_BYTES + 2**20)))
    stream.seek(0)


def _stored_values(header: Dataset, rest: Any) -> Array:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax not in (*_CODECS, *uid.UncompressedTransferSyntaxes, uid.RLELossless):
        name = syntax.name if syntax.is_transfer_syntax else "a private format"
        raise UnreadableImage(f"The picture is stored as {name}. Export it uncompressed.")
    # Only one element is read, so whatever follows the pixels does not matter.
    element = next(data_element_generator(rest, syntax.is_implicit_VR, syntax.is_little_endian))
    header[element.tag] = element
    frame_bytes = frame_size(header)
    if not syntax.is_compressed:
        if (have := len(element.value or b"")) < frame_bytes * _chroma_share(header):
            raise UnreadableImage(
                f"The pixel data ends after {have * header.Rows // frame_bytes} of {header.Rows} "
                "rows. Export the image again."
            )
        if header.pixel_array.size > header.Rows * header.Columns * header.SamplesPerPixel:
            raise ValueError  # pydicom takes the surplus for more frames.
        return header.pixel_array

    frame = next(generate_frames(header.PixelData, number_of_frames=1))
    shape = (header.Rows, header.Columns, header.SamplesPerPixel)
    if syntax == uid.RLELossless:
        word = np.dtype(f"<u{header.BitsAllocated // 8}")
        planes = imagecodecs.dicomrle_decode(frame, word, out=frame_bytes)
        return np.frombuffer(planes, word).reshape(shape[2], *shape[:2]).transpose(1, 2, 0)
    # The JPEG decoders make up the rest of a stream that stops early.
    if _END_OF_IMAGE not in frame.rstrip(b"\x00")[-16:]:
        raise EOFError
    if syntax in uid.JPEG2000TransferSyntaxes:
        check_pixels(*Jpeg2KImagePlugin.Jpeg2KImageFile(io.BytesIO(frame)).size)
    values: Array = _CODECS[syntax](frame, out=bytearray(frame_bytes))
    if values.shape[:2] != shape[:2]:
        raise ValueError
    return values


def _chroma_share(header: Dataset) -> float:
    return 2 / 3 if header.get("PhotometricInterpretation") == "YBR_FULL_422" else 1


def _patient_right(header: Dataset) -> Literal["image_left", "image_right"] | None:
    """Patient Orientation names the directions along a row, then down a column."""
    match [part[:1] for part in header.get("PatientOrientation") or ()]:
        case ["L", "F"]:
            return "image_left"
        case ["R", "F"]:
            return "image_right"
    return None


def _age_years(header: Dataset) -> float | None:
    """None where it is missing, or is the zero that anonymisers leave."""
    if stated := re.fullmatch(r"(\d{1,3})([DWMY])", str(header.get("PatientAge", "")).strip()):
        years = int(stated[1]) * _YEARS_PER[stated[2]]
    else:
        try:
            born, seen = (
                datetime.strptime(str(header.get(name, "")), "%Y%m%d")
                for name in ("PatientBirthDate", "StudyDate")
            )
        except ValueError:
            return None
        years = (seen - born).days / 365.25
    return years if years >= 2 else None
