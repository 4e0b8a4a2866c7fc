"""Accuracy on val images made to look as if other X-ray units had taken them.

    python benchmarks/robustness.py DATA [MODELS]

Training uses changes of these kinds, so they cannot replace another clinic's labels.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cuspid import Failure
from cuspid_deploy.prepare import release_of
from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.report import IMPACTED
from cuspid_training.augment import recompress
from cuspid_training.box_labels import read_yolo
from cuspid_training.box_metrics import average_precision, precision_recall_f1
from cuspid_training.evaluation.collect import scene
from cuspid_training.warp import Warp
from timing import row, served


def crisp(image: Grey) -> Grey:
    image = cv2.createCLAHE(4, (8, 8)).apply(image)
    return cv2.addWeighted(image, 3, cv2.GaussianBlur(image, (0, 0), image.shape[1] / 300), -2, 0)


def grainy(image: Grey) -> Grey:
    noisy = image + np.random.default_rng(0).normal(0, 12, image.shape)
    return recompress(noisy.clip(0, 255).astype(np.uint8), 30)


CHANGES: dict[str, tuple[Warp, Callable[[Grey], Grey]]] = {
    "None": (Warp(), np.asarray),
    "Strong local contrast and sharpening": (Warp(), crisp),
    "The same, in a field 1.4 times as wide": (Warp(scale_xy=(0.71, 0.8)), crisp),
    "Gamma 2": (Warp(), lambda image: (255 * (image / 255) ** 2).astype(np.uint8)),
    "Noise and heavy JPEG": (Warp(), grainy),
}


def main(data: Path, models: Path | None) -> None:
    impacted = [
        each for name in ("oval", "film") for each in read_yolo(data / f"findings-{name}", "val")
    ]
    teeth = read_yolo(data / "teeth", "val")
    row("Change", "Impacted AP50", "Numbering F1, where judged", "Withheld", "Refused")
    with served(release_of(models, "panoramic")) as client:
        for name, (warp, look) in CHANGES.items():
            scenes, counts, withheld, refused = [], [], 0, 0
            for labelled in (*impacted, *teeth):
                image, numbered = (
                    cv2.imread(str(labelled.path), 0),
                    IMPACTED not in labelled.classes,
                )
                changed = look(warp.apply(image, (image.shape[1], image.shape[0]))[0])
                moved = replace(
                    labelled,
                    outlines=tuple(warp.move(o, (1, 1), (1, 1)) for o in labelled.outlines),
                )
                result = client.try_analyze(changed, min_score=None if numbered else 0)
                refused += isinstance(result, Failure)
                withheld += bool(getattr(result, "withheld", None))
                if not numbered:
                    scenes.append(scene(moved, result, "findings", {IMPACTED}))
                elif not isinstance(result, Failure) and not result.withheld:
                    counts.append(scene(moved, result, "teeth", set(labelled.classes)).counts(0))
            f1 = precision_recall_f1(np.sum(counts, axis=0))[2]
            row(name, f"{average_precision(scenes):.3f}", f"{f1:.3f}", withheld, refused)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
