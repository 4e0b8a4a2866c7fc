"""Reading boxed slices. A box's place says which side it is on, whatever its class is called."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from cuspid_ensemble.arrays import Boxes, Points
from cuspid_ensemble.errors import InputError, InvalidLabels
from cuspid_ensemble.imaging.picture import Picture
from cuspid_ensemble.intraoral.conditions import HEALTHY
from cuspid_ensemble.sinus.preprocess import flips, from_the_feet
from cuspid_ensemble.sinus.views import SIDES, side_of
from cuspid_training.box_labels import Labelled, bounds
from cuspid_training.examples import Example
from cuspid_training.label_files import read_boxes
from cuspid_training.pictures import narrowed, read_picture


def read_slices(data: Path, labels: str | None, most_width: int) -> list[Example[list[Points]]]:
    """Each as seen from the feet, with its teeth's outlines in pixels."""
    if labels or not (data / "data.yaml").exists():
        found = read_boxes(Path(labels or data), "all", data if labels else None)
        # Neighbouring slices are nearly alike, so a folder of them stays on one side of the split.
        several = len({each.path.parent for each in found}) > 1
        return [
            _example(e, None, str(e.path.parent) if several else None, most_width) for e in found
        ]
    return [
        _example(each, split, None, most_width)
        for split in ("train", "val")
        for each in read_boxes(data, split, None)
    ]


def teeth_on(labelled: Labelled, picture: Picture) -> list[Points]:
    """The outlines, from 0 to 1 across the slice as seen from the feet."""
    try:
        flipped = flips(picture)
    except InputError as error:
        raise InvalidLabels(f"{labelled.path}: {error}") from None
    teeth = only_teeth(labelled)
    outlines = [np.where(flipped, 1 - each, each) for each in teeth.outlines]
    for name, box in zip(teeth.names, bounds(outlines), strict=True):
        if (named := set(SIDES) & set(name.split("_"))) and side_of(box) not in named:
            raise InvalidLabels(
                f"{labelled.path}: a box named {name} lies on the patient's {side_of(box)}. "
                "Without DICOM orientation, the patient's right is the image's left. Mirror the "
                "images, or rename the classes."
            )
    return outlines


def only_teeth(labelled: Labelled) -> Labelled:
    return labelled.only(tuple(name for name in labelled.names if name not in HEALTHY))


def class_of(boxes: Boxes) -> str:
    sides = set(map(side_of, boxes))
    return "both" if len(sides) > 1 else min(sides, default="normal")


def _example(
    labelled: Labelled, split: str | None, patient: str | None, most_width: int
) -> Example[list[Points]]:
    picture = read_picture(labelled.path)
    outlines = teeth_on(labelled, picture)
    pixels, label = narrowed(from_the_feet(picture), most_width), class_of(bounds(outlines))
    return Example((pixels,), label, split, patient, [e * pixels.shape[::-1] for e in outlines])
