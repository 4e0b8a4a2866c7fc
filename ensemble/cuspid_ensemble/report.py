"""What a client sends beside the image, and what it gets back."""

from __future__ import annotations

import operator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cuspid_ensemble.cards import Evidence, describe
from cuspid_ensemble.errors import CuspidError, InvalidOptions

NOTICE = "Cuspid supports a clinician's decision and is not a certified medical device."
IMPACTED = "impacted_tooth"

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels of the image as a viewer shows it."""
Angulation = Literal["vertical", "mesioangular", "horizontal", "distoangular", "inverted"]
View = Literal["coronal", "sagittal"]
VIEWS: tuple[View, View] = ("coronal", "sagittal")


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    min_score: float | None = Field(default=None, ge=0, le=1)
    """Replaces the thresholds for findings and teeth."""
    detections: bool = False
    """Also report each detector's own boxes, before fusion."""

    @classmethod
    def parse(cls, text: bytes | str) -> Options:
        try:
            return cls.model_validate_json(text or "{}")
        except ValidationError as error:
            raise InvalidOptions(describe(error)) from None


class Part(BaseModel):
    """Unknown fields are kept, so a report from a newer server passes through whole."""

    model_config = ConfigDict(frozen=True, extra="allow")


def _if_any(default: object = None) -> Any:
    """A field that only some reports have, and that the others' JSON leaves out."""
    return Field(default=default, exclude_if=operator.not_ if default is not None else _is_none)


def _is_none(value: object) -> bool:
    return value is None


class ImageSize(Part):
    width: int
    height: int


class Finding(Part):
    label: str
    score: float
    box: Box
    """The whole image, from a study that does not say where."""
    tooth: int | None = None
    angulation: Angulation | None = None
    """Winter's class, for third molars."""
    angle_deg: float | None = None
    """Between the long axes of the third and second molar; above 0 is mesial."""
    group: str | None = _if_any()
    """The clinical field that treats it."""
    side: Literal["left", "right"] | None = _if_any()
    """The patient's own."""
    outline: list[tuple[float, float]] = _if_any([])
    slices: list[int] = _if_any([])
    """Those of a volume that it lies in, numbered from 1 at the feet."""
    slice: int | None = _if_any()
    """The one that `box` and `outline` are on."""
    position_mm: float | None = _if_any()
    """That slice's place on the patient's long axis, as the DICOM file gives it."""

    @property
    def title(self) -> str:
        """The finding as people should read it."""
        what = "impacted or unerupted" if self.label == IMPACTED else self.label.replace("_", " ")
        parts = (
            f"{self.tooth} {what}" if self.tooth else what,
            self.angulation,
            self.side and f"{self.side} sinus",
            f"slices {self.slices[0]} to {self.slices[-1]}" if self.slices else None,
        )
        return ", ".join(filter(None, parts))


class Tooth(Part):
    number: int
    score: float
    box: Box


class Check(Part):
    value: str
    """`ok`, the fault's name, or `not_assessed`."""
    score: float | None = None
    """Rises from 0 to 1 with the likelihood of a fault."""
    advice: str | None = None
    evidence: Evidence | Literal["measurement"] | None = None
    measurements: dict[str, float] = {}

    @property
    def is_fault(self) -> bool:
        return self.value not in ("ok", "not_assessed")


class Classification(Part):
    label: str | None
    """None where the network abstains."""
    score: float
    """The probability of the label, or of the likeliest class."""
    group: str | None = _if_any()
    """It may be sure of the group even where it abstains."""
    probabilities: dict[str, float]


class HeatMap(Part):
    """Grad-CAM: where the evidence for a lesion lies. It is coarse, and no outline."""

    view: View
    image: ImageSize
    values: list[list[float]]
    """Rows of cells that span the image, from 0 to 1 at the pair's hottest."""


class Stack(Part):
    """What a volume held."""

    slices: int
    spacing_mm: float | None
    """Measured between the slices' positions; None where the files give none."""
    missing: int
    middle: int
    """The slice to show when nothing is found: the middle one of those analysed."""


class ModelInfo(Part):
    version: str
    evidence: Evidence
    checksum: str | None = _if_any()
    """The start of the card's SHA-256. Unlike `version`, it holds across repositories."""


class Note(Part):
    code: str
    message: str


class Report(Part):
    schema_version: Literal[1] = 1
    source: str | None = None
    """Filled in by the client: a file's name never goes to the server."""
    study: str
    image: ImageSize
    laterality: Literal["from_dicom", "assumed"]
    patient_right: Literal["image_left", "image_right"] = "image_left"
    findings: list[Finding] = []
    teeth: list[Tooth] = []
    quality: dict[str, Check] = {}
    dentition: Check | None = None
    """`ok` for permanent teeth, or `mixed`."""
    withheld: list[str] = []
    """Fields that are empty because they could not be judged, not because nothing was found."""
    notes: list[Note] = []
    detections: dict[str, list[Finding]] = {}
    classifications: dict[str, Classification] = _if_any({})
    """By network."""
    heat_maps: list[HeatMap] = _if_any([])
    volume: Stack | None = _if_any()
    models: dict[str, ModelInfo]
    notice: str = NOTICE

    @property
    def summary(self) -> str:
        """One line that never confuses "nothing found" with "not judged"."""
        if "findings" in self.withheld:
            return "Findings withheld: " + ", ".join(n.code.replace("_", " ") for n in self.notes)
        count = len(self.findings)
        found = f"{count} finding{'s' * (count > 1)}" if count else "Nothing found"
        return found + " in an incomplete series" * bool(self.volume and self.volume.missing)

    def is_located(self, finding: Finding) -> bool:
        return finding.box != (0, 0, self.image.width, self.image.height)

    @property
    def has_sides(self) -> bool:
        """Whether R and L marks mean anything. A close-up has sides only if its file says so."""
        return self.laterality == "from_dicom" or self.study in ("panoramic", "sinus")

    @property
    def evidence(self) -> str:
        """Each kind of evidence and the networks that rest on it, on one line."""
        kinds: dict[str, list[str]] = {}
        for name, model in self.models.items():
            kinds.setdefault(model.evidence, []).append(name)
        return "; ".join(f"{', '.join(names)}: {kind}" for kind, names in kinds.items())


class Failure(Part):
    """An input that could not be analysed."""

    schema_version: Literal[1] = 1
    source: str | None = None
    error: Note

    @classmethod
    def of(cls, error: CuspidError, source: str | None) -> Failure:
        return cls(source=source, error=Note(code=error.code, message=error.message))
