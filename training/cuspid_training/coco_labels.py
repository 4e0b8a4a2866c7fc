"""Reading boxes from a COCO file."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from cuspid_ensemble.arrays import Points
from cuspid_ensemble.cards import class_name, describe
from cuspid_ensemble.errors import InvalidLabels
from cuspid_training.box_labels import Labelled, oval_in


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int = Field(gt=0, lt=2**31)
    height: int = Field(gt=0, lt=2**31)


class _Category(BaseModel):
    id: int | str
    name: int | str


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Coco(BaseModel):
    images: list[_Image] = Field(min_length=1)
    categories: list[_Category]
    annotations: list[_Annotation]


def read_coco(path: Path, root: Path | None = None) -> list[Labelled]:
    """Images are looked for in `root`, or else beside the file and in nearby `images` folders."""
    try:
        coco = _Coco.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise InvalidLabels(f"{path} is not a COCO file: {describe(error)[:300]}") from None
    classes = {each.id: class_name(each.name) for each in coco.categories}
    sizes = {each.id: np.array([each.width, each.height]) for each in coco.images}
    objects: dict[int | str, list[tuple[str, Points]]] = {key: [] for key in sizes}
    for index, each in enumerate(coco.annotations):
        where = f"{path}, annotations.{index}"
        if each.image_id not in sizes or each.category_id not in classes:
            raise InvalidLabels(f"{where}: its image or category is not listed.")
        corner, size = np.reshape(each.bbox, (2, 2)) / sizes[each.image_id]
        outside = (corner < -1) | (corner + size <= 0) | (corner + size > 1.02)
        if (size <= 0).any() or outside.any() or max(each.bbox) <= 1:
            raise InvalidLabels(f"{where}: bbox must be x, y, width, height in the image's pixels.")
        objects[each.image_id].append((classes[each.category_id], oval_in(corner + size / 2, size)))

    roots = [root] if root else [path.parent, path.parent / "images", path.parent / ".." / "images"]
    labelled = []
    for index, image in enumerate(coco.images):
        places = (each / image.file_name.replace("\\", "/") for each in roots)
        if not (file := next(filter(os.path.isfile, places), None)):
            raise InvalidLabels(
                f"{path}, images.{index}: no such file. Name its folder with --images."
            )
        names, outlines = (tuple(each[part] for each in objects[image.id]) for part in (0, 1))
        labelled.append(Labelled(file, names, outlines, tuple(classes.values())))  # type: ignore[arg-type]
    return labelled
