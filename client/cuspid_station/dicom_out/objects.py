"""The three objects that one result becomes."""

from __future__ import annotations

import io
from datetime import datetime

import highdicom
import imagecodecs
from pydicom import uid
from pydicom.dataset import Dataset

from cuspid.inputs import Case
from cuspid_ensemble.errors import UnreadableImage
from cuspid_ensemble.report import NOTICE, Report
from cuspid_station.alerts import safe_words
from cuspid_station.dicom_out.presentation import presentation_state
from cuspid_station.dicom_out.source import UNVERIFIED, Source, is_dicom, sources_of
from cuspid_station.dicom_out.structured import structured_report

SOP_CLASSES = {
    "sr": uid.ComprehensiveSRStorage,
    "pr": uid.GrayscaleSoftcopyPresentationStateStorage,
    "sc": uid.SecondaryCaptureImageStorage,
}


def result_objects(
    image: Case, report: Report, overlay: bytes, moment: datetime
) -> dict[str, Dataset]:
    """By kind. A presentation state is made for one grey image only."""
    source, *of_findings = sources_of(image, report)
    made = {
        "sr": structured_report(source, of_findings, report),
        "sc": _capture(source, report, overlay),
    }
    grey = str(source.header.get("PhotometricInterpretation")).startswith("MONOCHROME")
    if grey and not report.volume and not report.heat_maps:
        made["pr"] = presentation_state(source, report)
    return {kind: source.sign(each, moment) for kind, each in made.items()}


def result_files(image: Case, report: Report, overlay: bytes) -> dict[str, bytes]:
    """The same as files, by suffix. An image that is not DICOM names no patient and gets none."""
    if not is_dicom(image, report):
        return {}
    files = {}
    try:
        for kind, made in result_objects(image, report, overlay, datetime.now()).items():
            made.save_as(buffer := io.BytesIO(), enforce_file_format=True)
            files[f".{kind}.dcm"] = buffer.getvalue()
    except Exception as error:  # The libraries raise all kinds, and quote the patient's data.
        message = f"No DICOM result can be made from this file's header: {safe_words(error)}"
        raise UnreadableImage(message) from None
    return files


def _capture(source: Source, report: Report, overlay: bytes) -> Dataset:
    capture = highdicom.sc.SCImage(
        imagecodecs.png_decode(overlay),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L" if report.patient_right == "image_left" else "R", "F"),
        study_instance_uid=source.stand_in.StudyInstanceUID,
        **source.labels("sc", 9003),
    )
    if report.laterality == "assumed" or report.study != "panoramic":
        capture.PatientOrientation = []
    capture.ImageType = ["DERIVED", "SECONDARY"]
    capture.BodyPartExamined = "JAW"
    capture.ImageComments = f"{UNVERIFIED}. {NOTICE}"
    capture.SourceImageSequence = highdicom.ReferencedImageSequence([source.stand_in])
    return capture
