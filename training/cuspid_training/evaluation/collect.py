"""Running labelled images through the server."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from cuspid import Client, Failure, Finding, Report, Tooth
from cuspid.wire import Settings
from cuspid_ensemble.detections import Detections
from cuspid_ensemble.errors import CuspidError, InputError, kind_of
from cuspid_ensemble.report import IMPACTED
from cuspid_training.box_labels import Labelled
from cuspid_training.box_metrics import Scene

Key = Path | tuple[Path, ...]
Results = dict[Key, Report | Failure]


def collect(client: Client, paths: Iterable[Key], **settings: Unpack[Settings]) -> Results:
    """An image that is refused is a result. A server that fails would only give false figures."""
    unique, results = list(dict.fromkeys(paths)), {}
    for path, result in zip(unique, client.analyze_many(unique, **settings), strict=True):
        if isinstance(result, Failure) and not issubclass(kind_of(result.error.code), InputError):
            raise CuspidError(result.error.message)
        results[path] = result
    return results


def finding_classes(results: Results) -> set[str]:
    """The classes that the served detectors can report, as far as these results show."""
    reports = (each for each in results.values() if isinstance(each, Report))
    seen = {box.label for each in reports for boxes in each.detections.values() for box in boxes}
    return seen or {IMPACTED}


def as_detections(boxes: Sequence[Finding | Tooth]) -> Detections:
    boxes = sorted(boxes, key=lambda each: -each.score)
    return Detections(
        np.array([each.box for each in boxes]).reshape(-1, 4),
        np.array([each.score for each in boxes]),
        np.array([e.label if isinstance(e, Finding) else str(e.number) for e in boxes], str),
    )


def scene(labelled: Labelled, result: Report | Failure, part: str, classes: set[str]) -> Scene:
    """`part` is `findings`, `teeth` or a detector's name. A refused image misses all its labels."""
    boxes: Sequence[Finding | Tooth] = []
    size_wh = (1, 1)
    if isinstance(result, Report):
        boxes = result.detections[part] if part in result.detections else getattr(result, part)
        size_wh = result.image.width, result.image.height
    found, judged = as_detections(boxes), tuple(classes & set(labelled.classes))
    return Scene.of(labelled.only(judged), found[np.isin(found.labels, judged)], size_wh)
