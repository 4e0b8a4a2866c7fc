"""One exposure as the station knows it, and what the clinic said about it."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cuspid_ensemble.panoramic.checks import ADVICE, HEADS
from cuspid_ensemble.report import Failure, Report
from cuspid_ensemble.study import PERIAPICAL, SINUS

State = Literal["waiting", "analysed", "no_model", "failed", "set_aside"]
Target = Literal["out", "pacs"]
VOLUME_STUDY, PAIR_STUDY = SINUS.name, PERIAPICAL.name
ToothNumber = Annotated[str, Field(pattern="^[1-4][1-8]$")]


class Judgement(BaseModel):
    """What people said. As a change, it holds only what changes, and null takes an answer back."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    grade: Literal["A", "N"] | None = None
    checks: dict[str, str | None] = {}
    findings: dict[int, bool | None] = {}
    """Confirmed or rejected, by position in the report."""
    missed: dict[ToothNumber, Literal[True] | None] = {}
    """Impacted teeth that the report lacks."""
    nothing_found: Literal[True] | None = None
    """Agreement with a report that has no findings."""
    shows_name: bool | None = None
    """Whether anything burned into the pixels identifies the patient."""

    @model_validator(mode="after")
    def _known_checks(self) -> Self:
        if any(n not in ADVICE or v not in (*HEADS[n], None) for n, v in self.checks.items()):
            raise ValueError("unknown check or value")
        return self

    def fits(self, report: Report | None) -> bool:
        """Whether everything that it speaks of is in the report."""
        if report is None:
            return not (self.checks or self.findings or self.missed or self.nothing_found)
        return (
            self.checks.keys() <= report.quality.keys()
            and self.findings.keys() <= set(range(len(report.findings)))
            and self.missed.keys() <= {str(tooth.number) for tooth in report.teeth}
            and not (self.nothing_found and (report.findings or report.withheld))
        )

    def settles_findings(self, report: Report) -> bool:
        """Whether the image's boxes are all known, as training and evaluation assume."""
        spoken = bool(self.findings or self.missed or self.nothing_found)
        return spoken and len(self.findings) == len(report.findings)


class Listed(BaseModel):
    """A line of the day's list."""

    model_config = ConfigDict(frozen=True)

    id: str
    revision: int
    received: float
    """Seconds since 1970."""
    source: str
    patient_name: str
    patient_id: str
    born: str
    unit: str
    study: str | None
    files: int
    state: State
    summary: str
    judgement: Judgement


class Exposure(Listed):
    """One image, one pair of slices, or one CBCT series."""

    key: str = Field(exclude=True)
    """The same whenever the same exposure is sent."""
    name: bytes = Field(exclude=True)
    """Its results' place in the output folder."""
    is_dicom: bool
    attempts: int
    analysed: float | None
    result: Report | Failure | None

    @property
    def report(self) -> Report | None:
        return self.result if isinstance(self.result, Report) else None
