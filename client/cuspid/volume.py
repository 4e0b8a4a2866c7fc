"""A CBCT volume, which is read and sent one slice at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from cuspid.inputs import Case, Image, Slice, file_bytes
from cuspid.series import Place, check_slices, in_order, opened, places_in
from cuspid.walk import walk
from cuspid_ensemble.errors import InputError, UnreadableImage, UnsuitableImage, kind_of
from cuspid_ensemble.imaging.dicom import read_header
from cuspid_ensemble.imaging.dicom_frames import split_frames
from cuspid_ensemble.report import Failure, Report
from cuspid_ensemble.sinus.join import join_slices


class Volume:
    """DICOM files in any order, or other pictures in order from the feet up."""

    def __init__(self, parts: Sequence[Image]) -> None:
        check_slices(len(parts))
        self.parts = parts
        found = [places_in(part, index) for index, part in enumerate(parts)]
        if places := [place for each in found for place in each]:
            self.places, self._spacing_mm, gaps = in_order(places)
            # A file with no header to read is most likely the one that leaves a gap.
            self._missing = max(gaps, found.count([]))
        else:
            self.places = [Place(part) for part in range(len(parts))]
            self._spacing_mm, self._missing = None, 0
        if not self.places:
            raise UnreadableImage("There are no slices.")
        check_slices(len(self.places))
        self._as_stored = sorted(self.places, key=lambda each: (each.part, each.frame))

    def files(self) -> Iterator[Slice]:
        """Each slice as a file, in the order in which they are stored."""
        wanted = {(each.part, each.frame or 0) for each in self.places}
        for part, framed in {each.part: each.frame is not None for each in self._as_stored}.items():
            for frame, data in enumerate(self._frames(part) if framed else [self._whole(part)]):
                if (part, frame) in wanted:
                    yield Slice(data)

    def file(self, number: int) -> bytes:
        """One slice, by its number in the report."""
        place = self.places[number - 1]
        if place.frame is None:
            return self._whole(place.part)
        return next(islice(self._frames(place.part), place.frame, None))

    @staticmethod
    def checked(result: Report | Failure) -> Report | InputError:
        """A bad slice leaves the others standing. Any other failure ends the volume."""
        if isinstance(result, Report):
            return result
        error = kind_of(result.error.code)(result.error.message)
        if not isinstance(error, UnreadableImage | UnsuitableImage):
            raise error
        return error

    def report(self, results: Sequence[Report | InputError], source: str | None) -> Report:
        """Join the results for `files`."""
        by_place = dict(zip(self._as_stored, results, strict=True))
        damaged = [place for place, each in by_place.items() if isinstance(each, UnreadableImage)]
        errors = [each for each in results if isinstance(each, InputError)]
        if len(errors) == len(results):
            raise errors[0]
        if any(place.frame is not None for place in damaged):
            raise _cut_short()
        reports = [r if isinstance(r := by_place[each], Report) else None for each in self.places]
        if len({(r.image.width, r.image.height) for r in reports if r}) > 1:
            raise UnsuitableImage("The slices differ in size, so they are not one volume.")
        positions_mm = [each.position_mm for each in self.places]
        joined = join_slices(reports, positions_mm, self._spacing_mm, self._missing + len(damaged))
        return joined.model_copy(update={"source": source})

    def _whole(self, part: int) -> bytes:
        try:
            return file_bytes(self.parts[part])
        except UnreadableImage:
            return b""  # It then counts as damaged.

    def _frames(self, part: int) -> Iterator[bytes]:
        try:
            with opened(self.parts[part]) as file:
                yield from split_frames(*read_header(file))
        except Exception:  # pydicom raises all kinds, with messages that may hold patient data.
            raise _cut_short() from None


def open_volume(case: Case) -> Volume | None:
    """None for a single slice."""
    if isinstance(case, Volume):
        return case
    if isinstance(case, np.ndarray):
        return Volume(list(case)) if case.ndim == 3 and case.shape[2] > 4 else None
    if isinstance(case, str | os.PathLike) and os.path.isdir(case):
        # Exports come with viewers and notes, which are no slices.
        if not (files := [each.path for each in walk([Path(case)]) if places_in(each.path)]):
            raise UnreadableImage("The folder holds no DICOM images.")
        return Volume(files)
    if isinstance(case, str | os.PathLike | bytes | bytearray | memoryview):
        return Volume([case]) if len(places_in(case)) > 1 else None
    return Volume(case)


def _cut_short() -> UnreadableImage:
    return UnreadableImage("The DICOM file is cut short or damaged. Export the volume again.")
