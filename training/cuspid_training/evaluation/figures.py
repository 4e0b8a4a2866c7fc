"""Figures with 95% confidence intervals."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import stats
from sklearn.metrics import roc_auc_score

from cuspid_ensemble.arrays import Array
from cuspid_training.box_metrics import Scene, average_precision, precision_recall_f1

_RESAMPLES = 300


class Figure(BaseModel):
    """All three are None where the labels cannot give the figure."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, *numbers: float) -> Figure:
        known = [round(float(each), 4) if np.isfinite(each) else None for each in numbers]
        return cls(**dict(zip(cls.model_fields, known, strict=False)))

    def __str__(self) -> str:
        if self.value is None or self.low is None or self.high is None:
            return "-" if self.value is None else f"{self.value:.3f}"
        return f"{self.value:.3f} ({self.low:.2f}-{self.high:.2f})"


def box_figures(ranked: Sequence[Scene], shown: Sequence[Scene] | None) -> dict[str, Figure]:
    """AP50 from every box, and the rest from the boxes that a user is shown."""
    figures = {"ap50": _bootstrap(len(ranked), lambda i: average_precision([ranked[n] for n in i]))}
    if shown is not None:
        counts = np.array([each.counts(0) for each in shown])
        for place, name in enumerate(("precision", "recall", "f1")):
            figures[name] = _bootstrap(
                len(counts),
                lambda i, place=place: precision_recall_f1(counts[i].sum(axis=0))[place],
            )
    return figures


def check_figures(truth: Array, scores: Array, verdicts: Array) -> dict[str, Figure]:
    """`truth` is whether each image has the fault. A verdict is 1, 0, or NaN for none."""
    said, denied = verdicts == 1, verdicts == 0
    return {
        "auc": _bootstrap(len(truth), lambda i: roc_auc_score(truth[i], scores[i])),
        "sensitivity": _share(said, truth & (said | denied)),
        "specificity": _share(denied, ~truth & (said | denied)),
        "ppv": _share(truth, said),
        "npv": _share(~truth, denied),
    }


def _bootstrap(images: int, statistic: Callable[..., Any]) -> Figure:
    """Whole images are resampled, because the teeth in one mouth are not independent."""
    everything = np.arange(images)
    with warnings.catch_warnings(action="ignore"):  # A resample may hold one class only.
        value = statistic(everything) if images else np.nan
        if images < 2 or not np.isfinite(value):
            return Figure.of(value)
        resampled = stats.bootstrap(
            (everything,),
            statistic,
            n_resamples=_RESAMPLES,
            vectorized=False,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
        return Figure.of(value, *np.nanpercentile(resampled, [2.5, 97.5]))


def _share(hits: Array, among: Array) -> Figure:
    if not among.any():
        return Figure()
    test = stats.binomtest(int(hits[among].sum()), int(among.sum()))
    return Figure.of(test.statistic, *test.proportion_ci(method="wilson"))
