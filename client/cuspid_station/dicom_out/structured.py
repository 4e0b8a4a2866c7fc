"""The structured report, after TID 1500."""

from __future__ import annotations

import numpy as np
from highdicom import sr
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from cuspid.results import MAKER
from cuspid_ensemble import VERSION
from cuspid_ensemble.arrays import Points
from cuspid_ensemble.report import NOTICE, Finding, Report
from cuspid_station.dicom_out.source import UNVERIFIED, Source, derived_uid

_SCHEME = "99CUSPID"
_QUADRANTS = ("maxillary right", "maxillary left", "mandibular left", "mandibular right")
_POSITIONS = (
    *("central", "lateral", "canine", "first premolar"),
    *("second premolar", "first molar", "second molar", "third molar"),
)


def structured_report(source: Source, of_findings: list[Source], report: Report) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(uid=derived_uid(MAKER), name=MAKER)
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=_code(f"{report.study}_radiograph"),
        imaging_measurements=[
            _whole_image(source, report),
            *(_finding(of_findings[i], each, i + 1) for i, each in enumerate(report.findings)),
        ],
    )
    evidence = {each.reference[1]: each.stand_in for each in (source, *of_findings)}
    document = sr.ComprehensiveSR(
        list(evidence.values()), content[0], is_complete=True, **source.labels("sr", 9001)
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = _SCHEME, f"{MAKER} terms"
    document.CodingSchemeIdentificationSequence = [scheme]
    return document


def tooth_code(number: int) -> Code:
    """The SNOMED code of an FDI number, from CID 4018."""
    words = f"{_QUADRANTS[number // 10 - 1]} {_POSITIONS[number % 10 - 1]} "
    (code,) = (each for each in codes.CID4018.concepts.values() if words in each.meaning.lower())
    assert isinstance(code, Code)
    return code


def plain(text: str) -> str:
    """ASCII, which every character set that the source may name contains."""
    return text.encode("ascii", "replace").decode()


def corners(finding: Finding) -> Points:
    """The box as a closed line of column and row pairs."""
    x0, y0, x1, y1 = finding.box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])


def _whole_image(source: Source, report: Report) -> sr.MeasurementsAndQualitativeEvaluations:
    verdicts = {name: check.value for name, check in report.quality.items()}
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(derived_uid(source.seed, "image"), "Whole image"),
        qualitative_evaluations=[
            sr.QualitativeEvaluation(_code(name), _code(value))
            for name, value in {**verdicts, "laterality": report.laterality}.items()
        ],
        source_images=[sr.SourceImageForMeasurementGroup(*source.reference)],
    )
    remarks = [
        ("summary", report.summary),
        *(("note", note.message) for note in report.notes),
        *(("advice", check.advice) for check in report.quality.values() if check.advice),
        ("evidence", report.evidence),
        ("notice", f"{UNVERIFIED}. {NOTICE}"),
    ]
    for name, text in remarks:
        group[0].ContentSequence.append(sr.TextContentItem(_code(name), plain(text), "CONTAINS"))
    return group


def _finding(
    source: Source, finding: Finding, number: int
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    certainty = sr.Measurement(
        codes.DCM.CertaintyOfFinding, round(finding.score * 100, 2), Code("%", "UCUM", "Percent")
    )
    # The label's own title, because "impacted" here takes in unerupted teeth, as SNOMED's does not.
    what = Finding(label=finding.label, score=finding.score, box=finding.box).title
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(derived_uid(source.seed, number), plain(finding.title)),
        referenced_region=sr.ImageRegion(
            "POLYLINE", corners(finding), sr.SourceImageForRegion(*source.reference)
        ),
        finding_type=_code(finding.label, what),
        algorithm_id=sr.AlgorithmIdentification(MAKER, VERSION),
        finding_sites=[sr.FindingSite(tooth_code(finding.tooth))] if finding.tooth else None,
        measurements=[certainty],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(_code(name), _code(value))
            for name, value in {"angulation": finding.angulation, "side": finding.side}.items()
            if value
        ],
    )


def _code(name: str, meaning: str | None = None) -> Code:
    words = plain(meaning or name).replace("_", " ").capitalize()
    return Code(plain(name), _SCHEME, words[:64])
