"""The impacted-teeth paper's Gaussian-process search over the fusion settings."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import optuna
from sklearn.model_selection import StratifiedKFold

from cuspid import Client, Report
from cuspid_ensemble.arrays import Array
from cuspid_ensemble.detections import Detections
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.fusion import fuse
from cuspid_ensemble.release import HIGHEST_THRESHOLD, Fusion
from cuspid_training.box_labels import Labelled
from cuspid_training.box_metrics import Scene, average_precision, precision_recall_f1
from cuspid_training.evaluation.collect import as_detections, collect, finding_classes, scene

FOLDS = 3
TRIALS = 24
_THRESHOLDS = np.linspace(0.1, HIGHEST_THRESHOLD, 41)


@dataclass(frozen=True)
class Case:
    """An image's labels and each detector's boxes, kept so that no trial runs a network."""

    truth: Detections
    seen: dict[str, Detections]
    size_wh: tuple[int, int]
    judged: tuple[str, ...]


@dataclass(frozen=True)
class Tuning:
    settings: Fusion
    """What to install: the search's result where it won on held-out folds, else what was there."""
    ap50_before: float
    ap50_held_out: float
    f1_before: float
    f1_held_out: float


def gather_cases(client: Client, images: Sequence[Labelled]) -> list[Case]:
    results = collect(client, [each.path for each in images], detections=True)
    classes = finding_classes(results)
    return [
        Case(
            scene(each, report, "findings", classes).truth,
            {name: as_detections(boxes) for name, boxes in report.detections.items()},
            (report.image.width, report.image.height),
            tuple(classes & set(each.classes)),
        )
        for each in images
        if classes & set(each.classes) and isinstance(report := results[each.path], Report)
    ]


class Tuner:
    def __init__(self, classes: dict[str, tuple[str, ...]], current: Fusion) -> None:
        self._classes, self._current = classes, current

    def tune(self, cases: Sequence[Case], trials: int = TRIALS) -> Tuning:
        """Each fold is scored with settings that were searched for without it."""
        has_labels = [bool(len(case.truth)) for case in cases]
        if sum(has_labels) < 2 * FOLDS:
            raise InvalidLabels(
                f"Tuning needs at least {2 * FOLDS} images with a labelled finding."
            )
        scenes, counts = [], {"searched": np.zeros(3), "current": np.zeros(3)}
        with warnings.catch_warnings(action="ignore"):
            folds = list(
                StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(has_labels, has_labels)
            )
        for fitting, held_out in folds:
            known, unknown = ([cases[index] for index in part] for part in (fitting, held_out))
            searched = self._search(known, trials)
            scenes += self._scenes(unknown, searched)
            for name, settings in (("searched", searched), ("current", self._current)):
                threshold = self._best_threshold(known, settings)
                counts[name] += _total(self._scenes(unknown, settings), threshold)

        before = self._scenes(cases, self._current)
        ap50 = average_precision(before), average_precision(scenes)
        f1_before = _f1(_total(before, self._current.threshold))
        won = ap50[1] > ap50[0]
        f1_held_out = _f1(counts["searched" if won else "current"])
        settings = self._search(cases, trials) if won else self._current
        if won or f1_held_out > f1_before:
            settings = settings.model_copy(
                update={"threshold": self._best_threshold(cases, settings)}
            )
        return Tuning(settings, *ap50, f1_before, f1_held_out)

    def _search(self, cases: Sequence[Case], trials: int) -> Fusion:
        def settings(trial: optuna.trial.BaseTrial) -> Fusion:
            return Fusion(
                iou_threshold=round(trial.suggest_float("iou", 0.1, 0.9), 3),
                skip_threshold=round(trial.suggest_float("skip", 0.001, 0.1, log=True), 4),
                weights={
                    name: round(trial.suggest_float(name, 1, 10), 2) for name in self._classes
                },
            )

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.GPSampler(seed=0, deterministic_objective=True)
            study = optuna.create_study(direction="maximize", sampler=sampler)
            usual = Fusion()
            study.enqueue_trial(
                {"iou": usual.iou_threshold, "skip": usual.skip_threshold}
                | dict.fromkeys(self._classes, 5)
            )
            study.optimize(lambda t: average_precision(self._scenes(cases, settings(t))), trials)
        return settings(study.best_trial)

    def _best_threshold(self, cases: Sequence[Case], settings: Fusion) -> float:
        scenes = self._scenes(cases, settings)
        scores = np.concatenate([each.found.scores for each in scenes])
        right = np.concatenate([each.matches() >= 0 for each in scenes])
        shown = scores >= _THRESHOLDS[:, None]
        f1 = (
            2
            * (shown & right).sum(axis=1)
            / (shown.sum(axis=1) + sum(len(s.truth) for s in scenes))
        )
        # Smoothing prefers the middle of a plateau to a lucky spike.
        smooth = np.convolve(np.pad(f1, 3, "edge"), np.ones(7), "valid")
        return round(float(_THRESHOLDS[smooth.argmax()]), 2)

    def _scenes(self, cases: Sequence[Case], settings: Fusion) -> list[Scene]:
        fused = [fuse(case.seen, self._classes, case.size_wh, settings) for case in cases]
        return [
            Scene(case.truth, found[np.isin(found.labels, case.judged)])
            for case, found in zip(cases, fused, strict=True)
        ]


def _total(scenes: Sequence[Scene], threshold: float) -> Array:
    return np.asarray(np.sum([each.counts(threshold) for each in scenes], axis=0))


def _f1(counts: Array) -> float:
    return float(precision_recall_f1(counts)[2])
