"""What can be checked of tooth numbers where nobody has numbered the teeth, and of angulation.

    python benchmarks/numbering.py DATA [MODELS]

A picture and its mirror image must get the same teeth on opposite sides. Where they differ, one is
wrong; where they agree, both may be. So this finds errors, and cannot replace a clinic's labels.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

from cuspid import Client
from cuspid_deploy.prepare import release_of
from cuspid_ensemble.arrays import Boxes, Grey
from cuspid_ensemble.detections import Detections, box_iou
from cuspid_ensemble.panoramic.angulation import winter_angle, winter_class
from cuspid_ensemble.panoramic.numbering import NumberedTooth
from cuspid_ensemble.report import IMPACTED
from cuspid_training.axes import tooth_axes
from cuspid_training.box_labels import Labelled, bounds, images_in, read_yolo
from cuspid_training.box_metrics import Scene, precision_recall_f1
from cuspid_training.detection_data import mirrored_name
from cuspid_training.detection_sets import ON_AN_IMPLANT_IOU, read_implants
from cuspid_training.evaluation.collect import as_detections
from cuspid_training.pictures import read_picture
from cuspid_training.recipe import RECIPES
from timing import row, served


def against_its_mirror(client: Client, image: Grey) -> tuple[int, int, int]:
    first, second = (as_detections(client.analyze(each).teeth) for each in (image, image[:, ::-1]))
    xyxy = second.xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + np.tile((image.shape[1], 0), 2)
    names = np.array([mirrored_name(name) for name in second.labels], str)
    return Scene(first, Detections(xyxy, second.scores, names)).counts(0)


def numbered(client: Client, boxes: dict[Path, Boxes]) -> str:
    """How many of the boxes lie on a numbered tooth, in the images that are not withheld."""
    hits: list[bool] = []
    for path, each in boxes.items():
        if not (report := client.analyze(path)).withheld:
            xyxy = each * np.tile((report.image.width, report.image.height), 2)
            overlaps = box_iou(xyxy, as_detections(report.teeth).xyxy)
            hits += list(overlaps.max(axis=1, initial=0) > ON_AN_IMPLANT_IOU)
    return f"{sum(hits)} of {len(hits)}"


def angulations(client: Client, outlined: list[Labelled]) -> str:
    """The third molars' reported angles against those of the outlines that people drew."""
    pairs, classed = [], []
    for each in outlined:
        report, numbers = client.analyze(each.path), list(map(int, each.names))
        size_wh = (report.image.width, report.image.height)
        axes = tooth_axes(numbers, [outline * size_wh for outline in each.outlines])
        drawn = {
            number: NumberedTooth(1, np.zeros(4), *axis, float(np.isfinite(axis).all()))
            for number, axis in zip(numbers, axes, strict=True)
        }
        for finding in (f for f in report.findings if f.tooth in (18, 28, 38, 48)):
            classed.append(finding.angulation is not None)
            if None not in (pair := (finding.angle_deg, winter_angle(drawn, finding.tooth))):
                pairs.append(pair)
    same = sum(winter_class(ours) == winter_class(theirs) for ours, theirs in pairs)
    error = np.median(np.abs(np.diff(pairs)))
    return (
        f"{sum(classed)} of {len(classed)} third molars get one; it agrees for {same} of the "
        f"{len(pairs)} whose outlines show axes, with a median error of {error:.1f} deg"
    )


def main(data: Path, models: Path | None) -> None:
    oval, film = (read_yolo(data / f"findings-{name}", "val") for name in ("oval", "film"))
    with served(release_of(models, "panoramic")) as client:
        for folder in ("findings-oval/images/val", "findings-film/images/val", "full-size"):
            images = (read_picture(path).pixels for path in images_in(data / folder))
            counts = np.sum([against_its_mirror(client, image) for image in images], axis=0)
            row(f"F1 against the mirror image, {folder}", f"{precision_recall_f1(counts)[2]:.3f}")
        impacted = {each.path: bounds(each.only((IMPACTED,)).outlines) for each in (*oval, *film)}
        row("Labelled impacted teeth that get a number", numbered(client, impacted))
        implants = read_implants(RECIPES / "implants.csv", data, oval)
        row("Implants that wrongly get one", numbered(client, implants))
        # In an image with no implant, that label is on a root-filled tooth.
        filled = {
            each.path: bounds(each.only(("implant",)).outlines)
            for each in oval
            if each.path not in implants
        }
        row("Root-filled teeth that get one", numbered(client, filled))
        row("Winter's class", angulations(client, read_yolo(data / "teeth", "val")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
