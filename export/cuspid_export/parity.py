"""How far a converted network's answers are from its source's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cuspid_ensemble.answers import read_answers
from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import (
    Card,
    Classifier,
    Detector,
    Explainer,
    Labeller,
    Locator,
    Precision,
)
from cuspid_ensemble.detections import box_iou, candidates, suppress
from cuspid_ensemble.runtimes import Network

Parity = dict[str, float]

_SAME_BOX_IOU = 0.7
_CLEAR_MARGIN = 0.1
_TOP = 20
_COUNTS = ("boxes_compared", "boxes_lost", "classes_changed")
_EXACT = {"raw_error": 0.01, "score_drift": 0.01, "box_error": 0.02}
_REDUCED = {"raw_error": 0.1, "score_drift": 0.1, "box_error": 0.2}


def measure_parity(network: Network, pixels: Array, expected: Array, card: Card) -> Parity:
    """The worst of each figure, over the images one at a time and then mixed in batches."""
    worst: Parity = {}
    for size in sorted({1, min(card.max_batch, len(pixels))}):
        batches = np.split(pixels, range(size, len(pixels), size))
        actual = np.concatenate([network(batch) for batch in batches])
        if actual.shape != expected.shape or not np.isfinite(actual).all():
            return {"raw_error": 1e9}
        figures: Parity = {}
        for pair in zip(expected, actual, strict=True):
            for name, value in _compare(*pair, card):
                before = figures.get(name, 0)
                figures[name] = before + value if name in _COUNTS else max(before, value)
        worst = {name: max(worst.get(name, 0), figures.get(name, 0)) for name in worst | figures}
    return {name: round(float(value), 5) for name, value in worst.items()}


def breaches(parity: Parity, precision: Precision) -> list[str]:
    """Each figure that is over its limit, in words."""
    limits = {
        **(_EXACT if precision == "fp32" else _REDUCED),
        "boxes_lost": 0,
        "classes_changed": 0,
    }
    return [
        f"{name.replace('_', ' ')} {parity[name]:.3g} (limit {limit:g})"
        for name, limit in limits.items()
        if parity.get(name, 0) > limit
    ]


def _compare(expected: Array, actual: Array, card: Card) -> Iterator[tuple[str, float]]:
    if isinstance(card.output, Detector):
        yield "raw_error", _raw_error(expected, actual, card.output)
        yield from _match_boxes(expected, actual, card)
        yield from (each for each in _match_boxes(actual, expected, card) if each[0] != _COUNTS[0])
        return
    if isinstance(card.output, Labeller | Explainer | Locator):
        yield from _compare_choice(expected, actual, card.output)
        return
    yield "raw_error", np.abs(expected - actual).max()
    if isinstance(card.output, Classifier):
        answers = (read_answers(each, card.output).values() for each in (expected, actual))
        for before, after in zip(*answers, strict=True):
            yield "score_drift", abs(before.score - after.score)
            clear = abs(before.score - before.head.threshold) > _CLEAR_MARGIN
            yield "classes_changed", clear and before.fault != after.fault


def _compare_choice(
    expected: Array, actual: Array, output: Labeller | Explainer | Locator
) -> Iterator[tuple[str, float]]:
    """Class probabilities, and the heat map or box that follows where a class calls for one."""
    (before, shown), (after, moved) = (
        np.split(e, [len(output.classes)]) for e in (expected, actual)
    )
    yield "score_drift", np.abs(before - after).max()
    yield "classes_changed", before.max() - before[after.argmax()] > _CLEAR_MARGIN
    if isinstance(output, Explainer) and before.argmax():
        yield "raw_error", np.abs(shown - moved).mean() / max(shown.max(), 1e-6)
    elif isinstance(output, Locator) and before.argmax():
        yield "boxes_compared", 1
        yield "raw_error", np.abs(shown - moved).max()
        if (shown[2:] - shown[:2] > 0.01).all():
            yield "box_error", 1 - box_iou(shown[None], moved[None]).item()


def _raw_error(expected: Array, actual: Array, detector: Detector) -> float:
    end = 4 + len(detector.classes)
    if detector.layout == "detr":  # Queries change places, so scores are compared by rank.
        ranked = [np.sort(each[:, 4:end], axis=0) for each in (expected, actual)]
        return float(np.abs(ranked[0] - ranked[1]).mean())
    best = [each[4:end].max(axis=1) for each in (expected, actual)]
    # Boxes and keypoints of the surest candidates, on average, as a share of the box's diagonal.
    top = np.argsort(expected[4:end].max(axis=0))[-_TOP:]
    places = [
        row for row in range(len(expected)) if row < 4 or (row >= end and (row - end) % 3 < 2)
    ]
    moved = np.abs(expected - actual)[places][:, top] / np.hypot(*expected[2:4, top]).clip(8)
    return float(max(np.abs(best[0] - best[1]).max(), moved.max(axis=0).mean()))


def _match_boxes(first: Array, second: Array, card: Card) -> Iterator[tuple[str, float]]:
    """Look in `second` for each box that `first` would report."""
    detector, size_wh = card.output_as(Detector), (card.canvas.width, card.canvas.height)
    rows = first.T if detector.layout == "yolo" else first
    # An untrained network scores everything alike, and which boxes come first is then chance.
    background = np.median(rows[:, 4 : 4 + len(detector.classes)].max(axis=1))
    least = max(detector.threshold, background + _CLEAR_MARGIN)
    boxes, scores, _ = candidates(first, card, size_wh, least)
    others, other_scores, _ = candidates(second, card, size_wh, least / 4)
    yield "boxes_compared", 0
    for index in suppress(boxes, np.zeros(len(boxes)), _SAME_BOX_IOU / 2):
        label, overlaps = scores[index].argmax(), box_iou(boxes[index, None], others)[0]
        near = np.flatnonzero(overlaps >= _SAME_BOX_IOU)
        yield "boxes_compared", 1
        yield "boxes_lost", not near.size
        if near.size:
            now = other_scores[near].max(axis=0)
            yield "score_drift", abs(scores[index, label] - now[label])
            yield "box_error", 1 - overlaps.max()
            yield "classes_changed", now.max() - now[label] > _CLEAR_MARGIN
