"""A recipe: one TOML file that says how a network is trained."""

from __future__ import annotations

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Evidence, describe
from cuspid_ensemble.errors import InvalidLabels, InvalidOptions
from cuspid_ensemble.study import PANORAMIC, STUDIES
from cuspid_training.phantoms import MARKER

RECIPES = Path(__file__).with_name("recipes")
BUNDLED = "bundled"
IMAGENET = "imagenet"
Options = TypeVar("Options", bound=BaseModel)


class DataSet(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    folder: str
    credit: str
    weight: float = Field(default=1, gt=0)
    """How often each of its images is drawn, against those of other sets."""
    impacted: str | None = None
    """A CSV file beside the recipe that lists which of the set's outlined teeth are impacted."""
    box_scale: float = Field(default=1, gt=0)
    """Its training boxes are resized by this much, so that all sets leave a like margin."""
    taught: bool = False
    """The `teeth` network that training starts from numbers this set's teeth."""
    implants: str | None = None
    """For a taught set, a CSV file beside the recipe: which of an image's labels, counted from 1,
    are implants and so get no number."""

    @property
    def model_labelled(self) -> bool:
        return self.taught or self.impacted is not None


_OWN = DataSet(folder=".", credit="The user's own images and labels")


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    study: str = PANORAMIC.name
    network: str
    architecture: str
    canvas: Canvas
    classes: tuple[str, ...] = ()
    starts_from: str | None = None
    """The network whose weights it begins with, where they fit."""
    resumes: str | None = None
    """`bundled`, or a folder with this same network, to carry on from instead."""
    pretrained: str | None = None
    """`imagenet`, or a file of timm's weights, for the trunk."""
    frozen_layers: int = Field(default=0, ge=0)
    """How many of a detector's first layers stay as they start. Few labels overfit less so."""
    steps: int = Field(gt=0)
    batch: int = Field(gt=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = 0.02
    clip_norm: float = 10
    patience: int | None = Field(default=None, gt=0)
    """It stops once this many checks in a row find no lower loss on val. A run has 30 checks."""
    options: dict[str, Any] = {}
    """Those of the study's own network."""
    seed: int = 0
    evidence: Evidence = "user-supplied"
    licence: str
    sets: tuple[DataSet, ...] = Field(default=(_OWN,), min_length=1)
    labels: str | None = None
    """A file of labels, beside the recipe."""
    home: Path = RECIPES
    """The folder that holds the recipe."""

    @model_validator(mode="after")
    def _of_a_study(self) -> Self:
        if self.study not in STUDIES:
            raise ValueError(f"study must be one of {', '.join(STUDIES)}")
        if self.network not in (names := STUDIES[self.study].networks):
            raise ValueError(f"network must be one of {', '.join(names)}")
        return self

    def options_as(self, kind: type[Options]) -> Options:
        try:
            return kind(**self.options)
        except ValidationError as error:
            known = ", ".join(kind.model_fields)
            raise InvalidOptions(f"{describe(error)}. This study's options: {known}.") from None

    def changed(self, changes: Mapping[str, str]) -> Recipe:
        """A key is one of the recipe's, its canvas's, or else one of the study's options."""
        fields = self.model_dump()
        for key, value in changes.items():
            if key in Canvas.model_fields:
                fields["canvas"][key] = value
            elif key in fields or self.study == PANORAMIC.name:
                fields[key] = value
            else:
                fields["options"][key] = value
        try:
            return Recipe(**fields)
        except ValidationError as error:
            raise InvalidOptions(describe(error)) from None

    def adapted(
        self,
        data: Path,
        labels: Path | None,
        start: str | None,
        steps: int | None,
        keep: Collection[str] = (),
    ) -> Recipe:
        """With a user's own labels, a recipe fine-tunes the bundled network: briefly and gently,
        unless `keep` names the steps or the learning rate.
        """
        changes: dict[str, object] = {}
        if self.study != PANORAMIC.name:  # It has no bundled network, and only the user's images.
            changes["labels"] = (
                str(labels.resolve()) if labels else self.labels and str(self.home / self.labels)
            )
            if (data / MARKER).exists():
                changes["evidence"] = "phantom"
            if start and not Path(start).is_dir():
                changes["pretrained"], start = start, None
        elif labels and self.network != "quality":
            raise InvalidOptions("--labels is for the quality recipe; detectors read YOLO folders.")
        elif labels or not (data / self.sets[0].folder).is_dir():
            if self.network == "quality" and not labels:
                raise InvalidOptions("Give your own labels with --labels.")
            start = start or BUNDLED
            changes = {
                "sets": (_OWN,),
                "labels": labels and str(labels.resolve()),
                "evidence": "user-supplied",
            }
        if start:
            gentle = {"steps": self.steps // 5, "learning_rate": self.learning_rate / 4}
            changes |= {key: value for key, value in gentle.items() if key not in keep}
            changes["resumes"] = start
        return self.model_copy(update=changes | ({"steps": steps} if steps else {}))

    @classmethod
    def find(cls, name_or_path: str) -> Recipe:
        bundled = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
        path = bundled.get(name_or_path, Path(name_or_path))
        try:
            return cls(**{**tomllib.loads(path.read_text("utf-8-sig")), "home": path.parent})
        except OSError:
            raise InvalidLabels(
                f"No recipe {name_or_path}. Give a TOML file or one of: {', '.join(bundled)}."
            ) from None
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InvalidLabels(f"{path}: {error}") from None
        except ValidationError as error:
            raise InvalidLabels(f"{path}: {describe(error)}") from None
