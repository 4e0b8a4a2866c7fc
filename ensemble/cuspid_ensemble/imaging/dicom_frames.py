"""The frames of a DICOM file: where each lies in the patient, and each as a file of its own."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames

from cuspid_ensemble.imaging.dicom_tone import numbers

_PIXEL_GROUP = 0x0028
_FUNCTIONAL_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"),
    *("PixelValueTransformationSequence", "FrameVOILUTSequence"),
)
_KEPT = ("PresentationLUTShape", "ImageOrientationPatient", "PatientOrientation")


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frame_size(header: Dataset) -> int:
    """In bytes, uncompressed."""
    return int(header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8)


def frame_tags(header: Dataset, index: int) -> Dataset:
    """What an enhanced object says of one frame, under the names that a plain one uses."""
    shared = header.get("SharedFunctionalGroupsSequence") or ()
    own = header.get("PerFrameFunctionalGroupsSequence") or ()
    tags = Dataset()
    for groups in (*shared[:1], *own[index : index + 1]):
        for name in _FUNCTIONAL_GROUPS:
            for item in (groups.get(name) or ())[:1]:
                tags.update({element.tag: element for element in item})
    return tags


def directions(header: Dataset) -> str | None:
    """The nearest of the patient's directions along a row, then down a column."""
    cosines = numbers(header, "ImageOrientationPatient")
    if len(cosines) == 6 and any(cosines):
        axes = np.reshape(cosines, (2, 3))
        nearest = zip(axes, np.abs(axes).argmax(axis=1), strict=True)
        return "".join(("RAF", "LPH")[int(each[i] > 0)][i] for each, i in nearest)
    named = "".join(part[:1] for part in header.get("PatientOrientation") or ())
    return named if len(named) == 2 else None


def split_frames(header: Dataset, rest: BinaryIO) -> Iterator[bytes]:
    """Each frame as a DICOM file that names no patient. One is read at a time, and none decoded."""
    syntax, count = header.file_meta.TransferSyntaxUID, frame_count(header)
    rest.read(8 if syntax.is_implicit_VR else 12)  # The pixel element's tag and length.
    if syntax.is_compressed:
        frames = (encapsulate([each]) for each in generate_frames(rest, number_of_frames=count))
    else:
        frames = (rest.read(frame_size(header)) for _ in range(count))
    common = {each.tag: each for each in header if each.tag.group == _PIXEL_GROUP}
    common |= {header[name].tag: header[name] for name in _KEPT if name in header}
    del common[header["NumberOfFrames"].tag]
    meta = FileMetaDataset()
    meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_deflated else syntax
    for index, pixels in zip(range(count), frames, strict=True):
        single = Dataset(dict(common))
        single.update(frame_tags(header, index))
        single.add_new("PixelData", "OB" if syntax.is_compressed else "OW", pixels)
        single.file_meta, single.preamble = meta, bytes(128)
        single.save_as(buffer := io.BytesIO())
        yield buffer.getvalue()
