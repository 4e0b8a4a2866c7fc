"""What a study is made of, and the list of studies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from pydantic import BaseModel

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import (
    Card,
    Classifier,
    Detector,
    Explainer,
    Labeller,
    Layout,
    Locator,
    Restorer,
)
from cuspid_ensemble.intraoral.conditions import CLASSIFIERS
from cuspid_ensemble.panoramic.checks import ADVICE, DETECTORS
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Box, ImageSize, ModelInfo, Options, Report

RESTORE = "restore"
Takes = Literal["image", "pair", "volume"]


class Context(BaseModel):
    """What the first step of an ensemble tells the last."""

    options: Options
    image_wh: tuple[int, int]
    second_wh: tuple[int, int] | None = None
    """Of a pair's other image."""
    patient_right: Literal["image_left", "image_right"] | None = None
    upside_down: bool = False
    age_years: float | None = None

    @property
    def whole_image(self) -> Box:
        return 0, 0, *self.image_wh

    def threshold(self, usual: float) -> float:
        return usual if self.options.min_score is None else self.options.min_score

    def report(self, release: Release, **fields: Any) -> Report:
        """A report with the fields that every study fills alike."""
        return Report(
            study=release.study,
            image=ImageSize(width=self.image_wh[0], height=self.image_wh[1]),
            laterality="from_dicom" if self.patient_right else "assumed",
            patient_right=self.patient_right or "image_left",
            models={
                name: ModelInfo(
                    version=str(release.number), evidence=card.evidence, checksum=card.sha256[:12]
                )
                for name, card in release.cards.items()
            },
            **fields,
        )


Prepared = tuple[Context, dict[str, Array]]
Prepare = Callable[[Sequence[bytes], Options, Release], Prepared]
"""From a request's files to each network's input, batch axis first, and what is carried."""
Conclude = Callable[[Context, Mapping[str, Array], Release], Report]
"""From each network's output, batch axis first, and what was carried, to the report."""


@dataclass(frozen=True)
class Study:
    """A study's ensemble is: preprocess, its networks in parallel, report.

    Its folder holds `preprocess.prepare`, `conclude.conclude` and `phantom.draw_phantom`. They
    are imported apart, so that each worker loads only the libraries of its own step.
    """

    name: str
    networks: Mapping[str, type[Layout]]
    """Every network that a release may hold."""
    takes: Takes = "image"
    """What one input is. A volume goes to the server slice by slice."""
    views: int = 1
    """How many canvases each network gets from one request, as one batch."""
    carried: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The shapes of pictures that go from the first step straight to the last."""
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
INTRAORAL = Study("intraoral", dict.fromkeys(CLASSIFIERS, Labeller))
PERIAPICAL = Study("periapical", {"lesion": Explainer}, takes="pair", views=2)
SINUS = Study(
    "sinus", {"ectopic": Locator}, takes="volume", views=6, carried={"picture": (256, 256)}
)
STUDIES = {study.name: study for study in (PANORAMIC, INTRAORAL, PERIAPICAL, SINUS)}
