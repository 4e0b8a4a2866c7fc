"""A release: one consistent set of a study's networks and settings in a model repository.

Each release has Triton models of its own, named `<study>_<number>_<step>`. The study's ensemble
names one release, so replacing that single `config.pbtxt` switches all of them at once.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cuspid_ensemble.cards import CARD_FILE, Card, Precision, Probability, Stored
from cuspid_ensemble.errors import ModelMissing

CONFIG_FILE = "config.pbtxt"
BUILD_FILE = "build.json"
HIGHEST_THRESHOLD = 0.5

Target = Literal["cpu", "cuda", "tensorrt"]


class Fusion(Stored):
    """The settings of Weighted Boxes Fusion, and the score from which a finding is reported."""

    iou_threshold: float = Field(default=0.4, gt=0, lt=1)
    skip_threshold: float = Field(default=0.01, gt=0, le=1)
    weights: dict[str, Annotated[float, Field(gt=0)]] = {}
    """By detector; 1 for any not named."""
    conf_type: Literal["avg", "max"] = "avg"
    threshold: Probability = Field(default=0.35, le=HIGHEST_THRESHOLD)


class Serving(Stored):
    """How much of the machine each step gets."""

    preprocess_instances: int = Field(default=1, ge=1)
    network_instances: int = Field(default=1, ge=1)
    threads: int | None = Field(default=None, ge=1)
    """For each network instance on a CPU. By default the cores are shared out by need."""
    batch_delay_us: int = Field(default=0, ge=0)
    queue_limit: int = Field(default=128, ge=1)


class Manifest(Stored):
    format: Literal[1] = 1
    networks: tuple[str, ...]
    target: Target | None = None
    """None for the bundled release, which runs on whatever the machine has."""
    fusion: Fusion = Fusion()
    serving: Serving = Serving()
    previous: int | None = None
    """The release that a rollback returns to."""


class Build(Stored):
    """How a network was converted for a target, and how closely the result matched its source."""

    precision: Precision
    file: str
    device: str
    """The hardware and runtime version that the build and its check hold for."""
    verified: bool
    parity: dict[str, float] = {}


@dataclass(frozen=True)
class Release:
    repository: Path
    study: str
    number: int

    @classmethod
    def current(cls, repository: Path, study: str) -> Release:
        config = repository / study / CONFIG_FILE
        text = config.read_text("utf-8") if config.is_file() else ""
        if not (named := re.search(rf'model_name: "{re.escape(study)}_(\d+)_', text)):
            raise no_model(study)
        return cls(repository, study, int(named[1]))

    @property
    def manifest_file(self) -> Path:
        return self.folder("report") / "release.json"

    @property
    def ensemble_file(self) -> Path:
        """The study's `config.pbtxt` for while this release is current."""
        return self.folder("report") / "ensemble.pbtxt"

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.load(self.manifest_file)

    @cached_property
    def cards(self) -> dict[str, Card]:
        return {name: Card.load(self.folder(name) / CARD_FILE) for name in self.manifest.networks}

    def build(self, network: str) -> Build | None:
        path = self.folder(network) / BUILD_FILE
        return Build.load(path) if self.manifest.target else None

    def model_name(self, step: str) -> str:
        return f"{self.study}_{self.number}_{step}"

    def folder(self, step: str) -> Path:
        """Where a step's files are: Triton's version folder."""
        return self.repository / self.model_name(step) / "1"

    def model_folders(self) -> list[Path]:
        return sorted(self.repository.glob(self.model_name("*")))


def bundled_repository() -> Path:
    package = Path(__file__).parent
    installed = package / "model_repository"
    return installed if installed.is_dir() else package.parents[1] / "model_repository"


def current_releases(repository: Path) -> list[Release]:
    """The release in use for each study that the repository holds."""
    studies = [each.parent.name for each in sorted(repository.glob(f"*/{CONFIG_FILE}"))]
    return [Release.current(repository, study) for study in studies if study.isalpha()]


def no_model(study: str) -> ModelMissing:
    return ModelMissing(
        f"No model is installed for the {study} study. Train one with `cuspid train {study} --data "
        f"DIR --models models`, or import one with `cuspid export --study {study} --network FILE "
        "--out models`. Then give `--models models` to serve, analyze or station."
    )
