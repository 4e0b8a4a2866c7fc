"""The card that travels with every network: what goes in, what comes out, how far to trust it."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.errors import InvalidModel

CARD_FILE = "card.json"
ONNX_FILE = "model.onnx"
MAX_BATCH = 8
EXACT = "/exact/"
"""Nodes with this in their names take a trunk's last feature map, and run in FP32 on any target."""

Evidence = Literal["clinical-labels", "model-labelled", "simulated", "phantom", "user-supplied"]
Precision = Literal["fp32", "fp16", "bf16", "int8"]
Probability = Annotated[float, Field(ge=0, le=1)]


class Stored(BaseModel):
    """A JSON file in a model repository."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise InvalidModel(f"{path} cannot be read: {error}") from None
        except ValidationError as error:
            raise InvalidModel(f"{path}: {describe(error)}") from None

    def save(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=2, exclude_none=True) + "\n", "utf-8")


def describe(error: ValidationError) -> str:
    """Each wrong field and why, on one line and without the values."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
        for fault in error.errors()
    )


def class_name(text: object) -> str:
    """One spelling for a class, so that `Impacted Tooth` matches `impacted_tooth`."""
    plain = unicodedata.normalize("NFKC", str(text)).lower().strip().rstrip(".\0")
    return re.sub(r"[\s_/-]+", "_", plain)


class Norm(Stored):
    """The middle and the robust standard deviation of a measurement over real radiographs."""

    median: float
    spread: float = Field(gt=0)


class Detector(Stored):
    """Candidate boxes, each a centre, a size, a probability per class, then any keypoints.

    `yolo` is (values, candidates) in canvas pixels. `detr` is (candidates, values), from 0 to 1.
    """

    layout: Literal["yolo", "detr"]
    classes: tuple[str, ...] = Field(min_length=1)
    candidates: int = Field(gt=0)
    keypoints: int = Field(default=0, ge=0)
    """Each is x, y and the probability that it can be seen."""
    threshold: Probability = 0.25
    overlap: Probability = 0.5
    """Of two boxes with a higher IoU than this, the fainter is dropped."""
    norms: dict[str, Norm] = {}
    """For a network that numbers teeth: what is measured from them on ordinary panoramics."""

    @property
    def shape(self) -> tuple[int, ...]:
        values = 4 + len(self.classes) + 3 * self.keypoints
        return (values, self.candidates) if self.layout == "yolo" else (self.candidates, values)


class Head(Stored):
    """One question that a classifier answers. The first class is the sound one."""

    name: str
    classes: tuple[str, ...] = Field(min_length=2)
    threshold: Probability = 0.5
    """From this probability of any fault upwards, the likeliest fault is named."""
    evidence: Evidence
    validated: bool
    """Whether it was shown to work on real radiographs. If not, it gives no verdict."""


class Classifier(Stored):
    """The class probabilities of each head, one head after another."""

    layout: Literal["heads"] = "heads"
    heads: tuple[Head, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if len({head.name for head in self.heads}) < len(self.heads):
            raise ValueError("two heads have one name")
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(len(head.classes) for head in self.heads),)


class Restorer(Stored):
    """The canvas made sharper, (1, height, width), from 0 for black to 1 for white."""

    layout: Literal["image"] = "image"
    width: int = Field(gt=0)
    height: int = Field(gt=0)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.height, self.width


class Labeller(Stored):
    """The probability of each class, of which none need be the sound one."""

    layout: Literal["labels"] = "labels"
    classes: tuple[str, ...] = Field(min_length=2)
    groups: dict[str, str] = {}
    """The clinical group of each class that has one."""
    threshold: Probability = 0.5
    """Below this probability it abstains."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.classes),)


class Explainer(Stored):
    """The probabilities of no lesion and of a lesion, then the lesion's heat map, row by row."""

    layout: Literal["heat"] = "heat"
    classes: tuple[Literal["no_lesion"], Literal["lesion"]] = ("no_lesion", "lesion")
    rows: int = Field(gt=0)
    columns: int = Field(gt=0)
    threshold: Probability = 0.5

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.classes) + self.rows * self.columns,)


class Locator(Stored):
    """The probabilities of no tooth and of one on each side, then x0, y0, x1, y1 from 0 to 1."""

    layout: Literal["side_and_box"] = "side_and_box"
    classes: tuple[Literal["normal"], Literal["left"], Literal["right"]] = (
        "normal",
        "left",
        "right",
    )
    threshold: Probability = 0.5

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.classes) + 4,)


Layout = Detector | Classifier | Restorer | Labeller | Explainer | Locator
Output = TypeVar("Output", bound=Layout)


class Card(Stored):
    format: Literal[1] = 1
    architecture: str
    canvas: Canvas
    output: Layout = Field(discriminator="layout")
    precision: Precision
    """How the weights in the ONNX file are stored."""
    sha256: str
    evidence: Evidence
    training_data: tuple[str, ...] = ()
    licence: str
    validation: dict[str, float] = {}
    """Figures on val images, from training."""

    @model_validator(mode="after")
    def _maps_back(self) -> Self:
        if isinstance(self.output, Explainer):
            if self.canvas.fit != "stretch":
                raise ValueError("a heat map needs the fit `stretch`")
        elif self.canvas.quarter_turns:
            raise ValueError("only the layout `heat` takes quarter_turns")
        return self

    @property
    def max_batch(self) -> int:
        """GFP-GAN makes its convolutions anew for each image, so restorers take one at a time."""
        return 1 if isinstance(self.output, Restorer) else MAX_BATCH

    def check(self, onnx_file: Path) -> None:
        with onnx_file.open("rb") as file:
            if (digest := hashlib.file_digest(file, "sha256").hexdigest()) != self.sha256:
                raise InvalidModel(
                    f"{onnx_file} is damaged, or is not the file that its card describes: its "
                    f"SHA-256 is {digest}."
                )

    def output_as(self, kind: type[Output]) -> Output:
        if not isinstance(self.output, kind):
            raise InvalidModel(f"{self.architecture} is not a {kind.__name__.lower()}.")
        return self.output
