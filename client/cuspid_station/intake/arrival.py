"""Looking at a file as it arrives: whose it is, which study it is for, and whether it is new."""

from __future__ import annotations

import hashlib
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydicom import uid
from pydicom.dataset import Dataset

from cuspid.cases import view_in
from cuspid.results import MAKER, is_overlay
from cuspid_ensemble.errors import InputError, UnsuitableImage
from cuspid_ensemble.imaging.dicom import read_header
from cuspid_ensemble.imaging.formats import sniff
from cuspid_ensemble.imaging.picture import check_bytes
from cuspid_ensemble.imaging.read import read_image
from cuspid_station.exposure import PAIR_STUDY, VOLUME_STUDY

_PLAIN_RADIOGRAPHS = ("", "DX", "CR", "RG", "OT", "SC")
_LONGEST_TEXT = 200


class OwnOutput(InputError):
    code = "own_output"


@dataclass(frozen=True)
class Arrival:
    STORED: ClassVar = (
        *("key", "received", "source", "unit", "study", "is_dicom"),
        *("patient_name", "patient_id", "born"),
    )

    data: bytes
    digest: str
    """The same for the same image, whichever way and in whichever lossless syntax it came."""
    key: str
    """Names its exposure: the digest, or for a slice its series."""
    readable: bool
    received: float
    source: str
    name: Path | None
    unit: str
    study: str | None
    is_dicom: bool
    patient_name: str
    patient_id: str
    born: str


def examine(
    data: bytes, via: str, source: str = "", name: Path | None = None, received: float | None = None
) -> Arrival:
    """Raises an `InputError` for what must not be stored. A damaged image passes, to fail visibly.

    `via` stands for the X-ray unit where the file names none.
    """
    check_bytes(len(data))
    header, is_dicom = Dataset(), sniff(data) == "DICOM"
    if is_dicom:
        with suppress(Exception):  # pydicom raises all kinds. The analysis will name the fault.
            header = read_header(data)[0]
    if is_overlay(data) or _text(header, "Manufacturer") == MAKER:
        raise OwnOutput("This is one of Cuspid's own results, which are never analysed.")
    kind = uid.UID(_text(header, "SOPClassUID"))
    if kind.keyword and "Image" not in kind.keyword and "Rows" not in header:
        raise UnsuitableImage(f"This is a {kind.name} object, not an image.")

    try:
        content, readable = read_image(data).pixels.tobytes(), True
    except InputError:
        content, readable = data, False
    # A unit that reuses a UID, or sends again under the right patient, must get a new result.
    whose = [_text(header, each) for each in ("PatientID", "PatientName", "StudyInstanceUID")]
    instance, series = _text(header, "SOPInstanceUID"), _text(header, "SeriesInstanceUID")
    digest = _digest([*whose, instance, _text(header, "PatientOrientation")], content)
    study = choose_study(kind, _text(header, "Modality"), source)
    return Arrival(
        data=data,
        digest=digest,
        key=_digest([*whose, series]) if study == VOLUME_STUDY and series else digest,
        readable=readable,
        received=received or time.time(),
        source=source or instance,
        name=name,
        unit=_text(header, "StationName") or _text(header, "ManufacturerModelName") or via,
        study=study,
        is_dicom=is_dicom,
        patient_name=whose[1],
        patient_id=whose[0],
        born=_text(header, "PatientBirthDate"),
    )


def choose_study(kind: uid.UID, modality: str, source: str) -> str | None:
    """Units label panoramics in many ways, so the study itself turns away other radiographs.

    Where the file does not say what it is, a folder named for a study does.
    """
    *folders, name = re.split(r"[/\\]", source.lower())
    plain = modality in _PLAIN_RADIOGRAPHS
    sliced = modality == "CT" or "CTImage" in kind.keyword or "3DCraniofacial" in kind.keyword
    if modality == "PX":
        return "panoramic"
    if modality == "IO" or "IntraOral" in kind.keyword:
        return "intraoral"
    if (plain or sliced) and PAIR_STUDY in folders and view_in(name):
        return PAIR_STUDY
    if sliced:
        return VOLUME_STUDY
    if plain:
        return next((each for each in ("intraoral", VOLUME_STUDY) if each in folders), "panoramic")
    return None


def _text(header: Dataset, keyword: str) -> str:
    with suppress(Exception):  # One malformed element must not cost the image.
        return str(header.get(keyword) or "").strip()[:_LONGEST_TEXT]
    return ""


def _digest(words: list[str], content: bytes = b"") -> str:
    digest = hashlib.sha256(ascii(words).encode())
    digest.update(content)
    return digest.hexdigest()
