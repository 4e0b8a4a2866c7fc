"""What the headers of a volume's files say: which belong together, and in what order."""

from __future__ import annotations

import io
import os
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from pydicom.dataset import Dataset

from cuspid.inputs import Image
from cuspid_ensemble.errors import ImageTooLarge, UnsuitableImage
from cuspid_ensemble.imaging.dicom import read_header
from cuspid_ensemble.imaging.dicom_frames import directions, frame_count, frame_tags
from cuspid_ensemble.imaging.dicom_tone import numbers
from cuspid_ensemble.imaging.formats import sniff
from cuspid_ensemble.imaging.picture import check_pixels
from cuspid_ensemble.sinus.preprocess import AXIAL, not_axial

MAX_SLICES = 5000
_SAME_PLACE_MM = 0.005


@dataclass(frozen=True)
class Place:
    """One slice of a volume."""

    part: int
    """Which of the files holds it."""
    frame: int | None = None
    """From 0, in a multi-frame file."""
    position_mm: float | None = None
    number: int | None = None
    identity: str = ""
    series: tuple[str, ...] = ()
    plane: tuple[str | None, int, int] = (None, 0, 0)
    """Its directions, rows and columns."""
    stated_spacing_mm: float | None = None


@contextmanager
def opened(image: Image) -> Iterator[io.BufferedReader | io.BytesIO]:
    if isinstance(image, str | os.PathLike):
        with Path(image).open("rb") as file:
            yield file
    else:
        yield io.BytesIO(image if isinstance(image, bytes | bytearray | memoryview) else b"")


def places_in(image: Image, part: int = 0) -> list[Place]:
    """The slices in a file. Empty unless it is a DICOM image with a header that can be read."""
    if isinstance(image, str | os.PathLike) and not os.path.isfile(image):
        return []
    try:
        with opened(image) as file:
            if sniff(file.read(256)) != "DICOM":
                return []
            file.seek(0)
            header = read_header(file)[0]
        check_pixels(header.Columns, header.Rows)
        check_slices(count := frame_count(header))
        return [_place(header, part, index if count > 1 else None) for index in range(count)]
    except ImageTooLarge:
        raise
    except Exception:  # pydicom raises all kinds, with messages that may hold patient data.
        return []


def check_slices(count: int) -> None:
    if count > MAX_SLICES:
        raise ImageTooLarge(f"The volume has {count:,} slices; the limit is {MAX_SLICES:,}.")


def _place(header: Dataset, part: int, frame: int | None) -> Place:
    own = frame_tags(header, frame or 0)
    # The one position of a plain multi-frame file is only its first frame's.
    position = numbers(own, "ImagePositionPatient")
    if frame is None:
        position = position or numbers(header, "ImagePositionPatient")
    spacing = numbers(own, "SpacingBetweenSlices") or numbers(header, "SpacingBetweenSlices")
    number = None
    with suppress(TypeError, ValueError):
        number = int(header.get("InstanceNumber")) if frame is None else None
    whose = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID")
    return Place(
        part=part,
        frame=frame,
        position_mm=position[2] if len(position) == 3 else None,
        number=number,
        identity=str(header.get("SOPInstanceUID") or ""),
        series=tuple(str(header.get(name) or "") for name in whose),
        plane=(directions(own) or directions(header), header.Rows, header.Columns),
        stated_spacing_mm=abs(spacing[0]) if spacing else None,
    )


def in_order(places: Sequence[Place]) -> tuple[list[Place], float | None, int]:
    """The axial slices from the feet up, their spacing in mm, and how many are missing between."""
    if (count := len({each.series for each in places})) > 1:
        raise UnsuitableImage(f"The files are from {count} series. Give one at a time.")
    # A series may also hold a scout view, and a folder a second copy of a file.
    planes = Counter(each.plane for each in places if each.plane[0] in AXIAL)
    if not planes or 2 * planes.total() < len(places):
        raise not_axial()
    plane = planes.most_common(1)[0][0]
    copies = {(p.identity or p.part, p.frame, p.number, p.position_mm): p for p in places}
    slices = [each for each in copies.values() if each.plane == plane]

    positions = [each.position_mm for each in slices if each.position_mm is not None]
    if len(positions) == len(slices) and len(set(positions)) > 1:
        steps = [high - low for low, high in pairwise(sorted(positions))]
        if min(steps) < _SAME_PLACE_MM:
            raise UnsuitableImage(
                "Two slices of the series lie at one position, so it holds more than one volume. "
                "Export each on its own."
            )
        spacing, stated = statistics.median_low(steps), slices[0].stated_spacing_mm or 0
        spacing = stated if _SAME_PLACE_MM < stated < spacing / 1.5 else spacing
        missing = sum(round(step / spacing) - 1 for step in steps if step > 1.5 * spacing)
        return sorted(slices, key=lambda each: each.position_mm or 0), round(spacing, 4), missing
    if len({each.part for each in slices}) == 1:
        return slices, None, 0
    numbered = {each.number for each in slices if each.number is not None}
    if len(numbered) < len(slices):
        raise UnsuitableImage(
            "The slices have neither positions nor instance numbers, so their order is unknown."
        )
    missing = max(numbered) - min(numbered) + 1 - len(numbered)
    return sorted(slices, key=lambda each: each.number or 0), None, missing
