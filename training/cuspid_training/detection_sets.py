"""What a recipe's data sets teach a detector, by people's labels or by a model's."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuspid_ensemble.arrays import Boxes
from cuspid_ensemble.detections import box_iou
from cuspid_ensemble.errors import InvalidLabels, InvalidOptions
from cuspid_ensemble.report import IMPACTED
from cuspid_training.box_labels import Labelled, bounds, images_in, oval_in, read_yolo
from cuspid_training.buried_teeth import canines_of
from cuspid_training.class_labels import read_rows
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import DataSet, Recipe
from cuspid_training.teacher import Teacher

log = logging.getLogger(__name__)

ON_AN_IMPLANT_IOU = 0.3
_A_TOOTH, _A_SURE_TOOTH, _A_SURE_AXIS = 0.15, 0.45, 0.5
_LEAST_SURE_SHARE = 0.75
_IMPLANT_REPEATS = 4


def training_images(
    data_set: DataSet, recipe: Recipe, data: Path, start: Path | None
) -> list[Labelled]:
    """`start` holds the network that training starts from."""
    if data_set.taught:
        return _taught_images(data_set, recipe, data, start)
    images = read_yolo(data / data_set.folder, "train")
    if data_set.impacted:
        listed = _listed(recipe.home / data_set.impacted, "impacted", data)
        images = [_as_impacted(each, listed[each.path]) for each in images if each.path in listed]
    elif recipe.network == "teeth":
        images = [replace(each, canines=canines_of(each)) for each in images]
    if data_set.box_scale != 1:
        images = [_boxed(each, data_set.box_scale) for each in images]
    return [each.only(recipe.classes) for each in images]


def val_images(data_set: DataSet, recipe: Recipe, data: Path) -> list[Labelled]:
    """Labels that a model made are for training only."""
    if data_set.model_labelled:
        return []
    return [each.only(recipe.classes) for each in read_yolo(data / data_set.folder, "val")]


def read_implants(file: Path, data: Path, images: list[Labelled]) -> dict[Path, Boxes]:
    """The boxes, from 0 to 1, of the labels that the file lists as implants."""
    listed = _listed(file, "implants", data)
    return {
        each.path: bounds([each.outlines[int(place) - 1] for place in listed[each.path]])
        for each in images
        if each.path in listed
    }


def _listed(file: Path, column: str, data: Path) -> dict[Path, tuple[str, ...]]:
    return {data / row["image"]: tuple(row[column].split()) for _, row in read_rows(file)}


def _as_impacted(teeth: Labelled, numbers: tuple[str, ...]) -> Labelled:
    outlines = teeth.only(numbers).outlines
    erupted = {name: each for name, each in canines_of(teeth).items() if name not in numbers}
    return Labelled(teeth.path, (IMPACTED,) * len(outlines), outlines, canines=erupted)


def _boxed(labelled: Labelled, scale: float) -> Labelled:
    corners = bounds(labelled.outlines).reshape(-1, 2, 2)
    boxes = (oval_in((low + high) / 2, (high - low) * scale) for low, high in corners)
    return replace(labelled, outlines=tuple(boxes))


def _taught_images(
    data_set: DataSet, recipe: Recipe, data: Path, start: Path | None
) -> list[Labelled]:
    if not start or recipe.network != "teeth":
        raise InvalidOptions("A `taught` set needs a `teeth` recipe with `starts_from`.")
    folder, implants = data / data_set.folder, {}
    if not (paths := images_in(folder / "images" / "train")):
        raise InvalidLabels(f"There are no images in {folder / 'images' / 'train'}.")
    if data_set.implants:
        implants = read_implants(recipe.home / data_set.implants, data, read_yolo(folder, "train"))
    log.info("Numbering the teeth of %s", data_set.folder)
    teacher = Teacher(start)
    taught = (_taught(path, teacher, implants.get(path)) for path in paths)
    images = [_boxed(each, data_set.box_scale).only(recipe.classes) for each in taught if each]
    return images + [each for each in images if each.path in implants] * _IMPLANT_REPEATS


def _taught(path: Path, teacher: Teacher, implants: Boxes | None) -> Labelled | None:
    """The teacher's teeth, less those that are implants. None where it doubts too many."""
    image = load_picture(path, 2048)
    size_wh = np.array(image.shape[::-1])
    metal = np.empty((0, 4)) if implants is None else implants * np.tile(size_wh, 2)
    teeth = {
        str(number): tooth
        for number, tooth in teacher.teeth(image).items()
        if tooth.score >= _A_TOOTH
        and box_iou(tooth.xyxy[None], metal).max(initial=0) <= ON_AN_IMPLANT_IOU
    }
    if sum(each.score >= _A_SURE_TOOTH for each in teeth.values()) < _LEAST_SURE_SHARE * len(teeth):
        return None
    corners = tuple(each.xyxy.reshape(2, 2) / size_wh for each in teeth.values())
    axes = tuple(
        np.where(each.axis_score >= _A_SURE_AXIS, [each.crown, each.root], np.nan) / size_wh
        for each in teeth.values()
    )
    return Labelled(path, tuple(teeth), corners, axes=axes)
