"""A recipe: one TOML file that says how a network is trained."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Evidence, describe
from cuspid_ensemble.errors import InvalidLabels, InvalidOptions

RECIPES = Path(__file__).with_name("recipes")
BUNDLED = "bundled"


class DataSet(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    folder: str
    credit: str
    weight: float = Field(default=1, gt=0)
    """How often each of its images is drawn, against those of other sets."""
    impacted: str | None = None
    """A CSV file beside the recipe that lists which of the set's outlined teeth are impacted."""


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    network: Literal["teeth", "yolo", "rtdetr", "quality", "restore"]
    architecture: str
    canvas: Canvas
    classes: tuple[str, ...] = ()
    starts_from: str | None = None
    """The network whose weights it begins with, where they fit."""
    resumes: str | None = None
    """`bundled`, or a folder with this same network, to carry on from instead."""
    frozen_layers: int = Field(default=0, ge=0)
    """How many of a detector's first layers stay as they start. Few labels overfit less so."""
    steps: int = Field(gt=0)
    batch: int = Field(gt=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = 0.02
    clip_norm: float = 10
    seed: int = 0
    evidence: Evidence
    licence: str
    sets: tuple[DataSet, ...] = Field(min_length=1)
    labels: str | None = None
    """A CSV file of quality labels, beside the recipe."""
    home: Path = RECIPES
    """The folder that holds the recipe."""

    def adapted(
        self, data: Path, labels: Path | None, start: str | None, steps: int | None
    ) -> Recipe:
        """With a user's own labels, a recipe fine-tunes the bundled network: briefly and gently."""
        if labels and self.network != "quality":
            raise InvalidOptions("--labels is for the quality recipe; detectors read YOLO folders.")
        changes: dict[str, object] = {}
        if labels or not (data / self.sets[0].folder).is_dir():
            if self.network == "quality" and not labels:
                raise InvalidOptions("Give your own labels with --labels.")
            start = start or BUNDLED
            changes = {
                "sets": (DataSet(folder=".", credit="The user's own images and labels"),),
                "labels": labels and str(labels.resolve()),
                "evidence": "user-supplied",
            }
        if start:
            changes |= {"resumes": start, "steps": self.steps // 5}
            changes["learning_rate"] = self.learning_rate / 4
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
