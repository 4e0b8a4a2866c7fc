"""Figures with 95% confidence intervals."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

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


def class_figures(truth: Array, answers: Array, answered: Array) -> dict[str, Figure]:
    classes, codes = np.unique([*truth, *answers], return_inverse=True)
    labelled, said = codes.reshape(2, -1)
    everyone, commonest = np.ones(len(truth), bool), classes[np.bincount(labelled).argmax()]

    def macro_f1(i: Array) -> Any:
        return f1_score(labelled[i], said[i], labels=np.unique(labelled[i]), average="macro")

    return {
        "accuracy": _share(truth == answers, everyone),
        "majority_accuracy": _share(truth == commonest, everyone),
        "macro_f1": _bootstrap(len(truth), macro_f1),
        "answered": _share(answered, everyone),
        "accuracy_where_answered": _share(truth == answers, answered),
    }


def f1_figure(truth: Array, said: Array) -> Figure:
    return _bootstrap(len(truth), lambda i: f1_score(truth[i], said[i]))


def bowker(pairs: Sequence[tuple[Hashable, Hashable]]) -> dict[str, Figure]:
    """Bowker's test of whether two raters of the same images disagree equally in each direction."""
    counts = Counter(pairs)
    disputed = {frozenset(each) for each in counts if each[0] != each[1]}
    chi2 = sum(
        (counts[a, b] - counts[b, a]) ** 2 / (counts[a, b] + counts[b, a]) for a, b in disputed
    )
    p = stats.chi2.sf(chi2, len(disputed)) if disputed else 1
    return {"bowker_chi2": Figure.of(chi2), "bowker_p": Figure.of(p)}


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
