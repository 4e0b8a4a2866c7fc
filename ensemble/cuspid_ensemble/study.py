"""What a study is made of, and the list of studies."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from pydantic import BaseModel

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Card, Classifier, Detector, Restorer
from cuspid_ensemble.panoramic.checks import ADVICE, DETECTORS
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options, Report

RESTORE = "restore"


class Context(BaseModel):
    """What the first step of an ensemble tells the last."""

    options: Options
    image_wh: tuple[int, int]
    patient_right: Literal["image_left", "image_right"] | None = None
    age_years: float | None = None


Prepare = Callable[[bytes, Options, Release], tuple[Context, dict[str, Array]]]
"""From a file to each network's input, batch axis first."""
Conclude = Callable[[Context, Mapping[str, Array], Release], Report]
"""From each network's output, batch axis first, to the report."""


@dataclass(frozen=True)
class Study:
    """A study's ensemble is: preprocess, its networks in parallel, report.

    Its folder holds `preprocess.prepare`, `conclude.conclude` and `phantom.draw_phantom`. They
    are imported apart, so that each worker loads only the libraries of its own step.
    """

    name: str
    networks: Mapping[str, type[Detector | Classifier | Restorer]]
    """Every network that a release may hold."""
    fused: tuple[str, ...] = ()
    """The detectors whose boxes are fused. They see the restored picture, if there is one."""

    def fused_classes(self, cards: Mapping[str, Card]) -> dict[str, tuple[str, ...]]:
        return {name: cards[name].output_as(Detector).classes for name in self.fused}

    def fed_by_restorer(self, release: Release) -> tuple[str, ...]:
        return self.fused if RESTORE in release.cards else ()

    @property
    def prepare(self) -> Prepare:
        prepare: Prepare = self._module("preprocess").prepare
        return prepare

    @property
    def conclude(self) -> Conclude:
        conclude: Conclude = self._module("conclude").conclude
        return conclude

    def phantom(self, seed: int = 0) -> Array:
        """A drawn picture of this kind, for demos, timing and checks that need no patient."""
        picture: Array = self._module("phantom").draw_phantom(seed)
        return picture

    def _module(self, name: str) -> Any:
        return import_module(f"cuspid_ensemble.{self.name}.{name}")


PANORAMIC = Study(
    "panoramic",
    {
        "yolo": Detector,
        "rtdetr": Detector,
        "teeth": Detector,
        "quality": Classifier,
        RESTORE: Restorer,
        # A classifier for one check overrules that head of `quality`.
        **dict.fromkeys(ADVICE, Classifier),
    },
    fused=DETECTORS,
)
STUDIES = {study.name: study for study in (PANORAMIC,)}
