"""Reading the source's header tolerantly, so that what is written from it can be strict."""

from __future__ import annotations

import hashlib
import uuid
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydicom import config, uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.tag import Tag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from cuspid.inputs import Case, Image, files_of, volume_in
from cuspid.results import MAKER
from cuspid.series import opened
from cuspid_ensemble import VERSION
from cuspid_ensemble.imaging.dicom import read_header
from cuspid_ensemble.imaging.formats import sniff
from cuspid_ensemble.report import Report

UNVERIFIED = "Unverified machine output"
_PATIENT_GROUP = 0x0010
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_COPIED = {
    Tag(keyword)
    for keyword in (
        *(*_REQUIRED, "SpecificCharacterSet", "StudyInstanceUID", "StudyDescription"),
        *("IssuerOfAccessionNumberSequence", "PatientIdentityRemoved", "DeidentificationMethod"),
    )
}
_STAMPED = ("Content", "InstanceCreation", "PresentationCreation")


def derived_uid(*words: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, ascii(words)).int}"


@dataclass(frozen=True)
class Source:
    header: Dataset
    identity: list[DataElement]
    """The patient and the study, byte for byte."""
    stand_in: Dataset
    """The image with no identity. highdicom would refuse or re-encode many real ones."""
    seed: str
    """Every new UID comes from this, so a result that is sent twice is stored once."""

    frames: list[int] | None = None
    """The one that is meant, in a multi-frame file."""

    @classmethod
    def read(cls, image: Image, report: Report) -> Source:
        with opened(image) as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            header = read_header(file)[0]
        tags = [t for t in header.keys() if t.group == _PATIENT_GROUP or t in _COPIED]  # noqa: SIM118
        identity = [_untouched(header, tag) for tag in tags if dictionary_has_tag(tag)]
        stand_in = Dataset()
        for keyword in _REQUIRED:
            setattr(stand_in, keyword, None)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            setattr(stand_in, keyword, header.get(keyword) or derived_uid(digest, keyword))
        stand_in.SOPClassUID = uid.SecondaryCaptureImageStorage
        if "Image" in uid.UID(header.get("SOPClassUID") or "").keyword:
            stand_in.SOPClassUID = header.SOPClassUID
        stand_in.Modality = "PX"
        stand_in.Rows, stand_in.Columns, stand_in.SamplesPerPixel = header.Rows, header.Columns, 1
        seed = digest + report.model_dump_json(exclude={"source"})
        return cls(header, [each for each in identity if not each.is_empty], stand_in, seed)

    @property
    def reference(self) -> tuple[str, str, list[int] | None]:
        return self.stand_in.SOPClassUID, self.stand_in.SOPInstanceUID, self.frames

    def labels(self, kind: str, series_number: int) -> dict[str, Any]:
        """The keywords that all three of highdicom's constructors take."""
        return {
            "series_instance_uid": derived_uid(self.seed, kind, "series"),
            "sop_instance_uid": derived_uid(self.seed, kind),
            "series_number": series_number,
            "instance_number": 1,
            "series_description": f"{MAKER}: {UNVERIFIED.lower()}",
            "manufacturer": MAKER,
            "manufacturer_model_name": MAKER,
            "software_versions": VERSION,
            "device_serial_number": "none",
            "content_qualification": "RESEARCH",
        }

    def sign(self, made: Dataset, moment: datetime) -> Dataset:
        """Give the object the patient's identity, and times that sending it again won't change."""
        for element in self.identity:
            made[element.tag] = element
        for equipment in made.ContributingEquipmentSequence:
            equipment.ContributionDateTime = f"{moment:%Y%m%d%H%M%S}"
        stamps = [(f"{each}Date", f"{each}Time") for each in _STAMPED]
        for date, time in (*stamps, ("DateOfSecondaryCapture", "TimeOfSecondaryCapture")):
            if date in made:
                made[date].value, made[time].value = f"{moment:%Y%m%d}", f"{moment:%H%M%S}"
        return made


def sources_of(case: Case, report: Report) -> list[Source]:
    """The image that stands for the whole input, then the one that each finding lies on."""
    if not report.volume or not (volume := volume_in(case, report.study)):
        return [Source.read(files_of(case, report.study)[0], report)] * (1 + len(report.findings))
    numbers = [report.volume.middle, *(each.slice or 1 for each in report.findings)]
    places = [volume.places[number - 1] for number in numbers]
    read = {part: Source.read(volume.parts[part], report) for part in {p.part for p in places}}
    return [
        replace(read[p.part], frames=None if p.frame is None else [p.frame + 1]) for p in places
    ]


def is_dicom(case: Case, report: Report) -> bool:
    if report.volume and (volume := volume_in(case, report.study)):
        return bool(volume.places[0].series)
    return sniff(files_of(case, report.study)[0]) == "DICOM"


def _untouched(header: Dataset, tag: int) -> DataElement:
    """Text stays bytes, because a file may name one character set and use another."""
    stored, representation = header.get_item(tag), dictionary_VR(tag)
    if representation in CUSTOMIZABLE_CHARSET_VR and isinstance(stored.value, bytes):
        return DataElement(tag, representation, stored.value, validation_mode=config.IGNORE)
    return header[tag]
