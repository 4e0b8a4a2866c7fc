"""Reading boxes and outlines from YOLO folders."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import yaml

from cuspid_ensemble.arrays import Points
from cuspid_ensemble.cards import class_name
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.imaging.formats import looks_like_image

_ROUND = np.stack([f(np.arange(16) * np.pi / 8) for f in (np.cos, np.sin)], axis=1)


@dataclass(frozen=True)
class Labelled:
    """An image file and what is on it. Outlines run from 0 to 1 across the image."""

    path: Path
    names: tuple[str, ...]
    outlines: tuple[Points, ...]
    classes: tuple[str, ...] = ()
    """Every class that its set labels, whether or not this image has one."""
    axes: tuple[Points, ...] = ()
    """Each tooth's crown and root end, where the outlines do not show them."""
    canines: Mapping[str, Points] = field(default_factory=dict)
    """Outlines of the canines that training may move, by number."""

    def only(self, wanted: Collection[str]) -> Labelled:
        kept = [index for index, name in enumerate(self.names) if name in wanted]
        return replace(
            self,
            names=tuple(self.names[i] for i in kept),
            outlines=tuple(self.outlines[i] for i in kept),
            axes=self.axes and tuple(self.axes[i] for i in kept),
        )


def oval_in(centre_xy: Points, size_wh: Points) -> Points:
    """The outline that stands for a box: it has the same bounds, and they hold when rotated."""
    return np.asarray(centre_xy + _ROUND * size_wh / 2)


def bounds(outlines: tuple[Points, ...] | list[Points]) -> Points:
    """The box around each outline."""
    return np.array([[*each.min(axis=0), *each.max(axis=0)] for each in outlines]).reshape(-1, 4)


def is_image(path: Path) -> bool:
    return not path.name.startswith(".") and path.is_file() and looks_like_image(path)


def images_in(folder: Path) -> list[Path]:
    return sorted(filter(is_image, folder.rglob("*")))


def read_yolo(folder: Path, split: str) -> list[Labelled]:
    """One split of a YOLO folder: `data.yaml`, `images/` and `labels/` with boxes or outlines."""
    settings = folder / "data.yaml"
    try:
        content = yaml.safe_load(settings.read_text("utf-8-sig"))
        names, place = content["names"], str(content.get(split) or f"images/{split}")
        names = dict(enumerate(names)) if isinstance(names, list) else names
        names = {int(index): class_name(name) for index, name in names.items()}
    except Exception:  # YAML can hold anything, to any depth.
        raise InvalidLabels(f"{settings} must exist and list the class `names`.") from None
    # Roboflow writes paths that start one folder too high.
    images = folder / ("images" if split == "all" else place.removeprefix("../"))
    if not os.path.isdir(images) or not (paths := images_in(images)):
        raise InvalidLabels(f"There are no images in {images}, where {settings} puts `{split}`.")
    if not any(_label_file(path).exists() for path in paths):
        raise InvalidLabels(f"There are no label files, such as {_label_file(paths[0])}.")
    return [_read_objects(path, _label_file(path), names) for path in paths]


def _label_file(image: Path) -> Path:
    return Path("/labels/".join(image.absolute().as_posix().rsplit("/images/", 1))).with_suffix(
        ".txt"
    )


def _read_objects(image: Path, labels: Path, classes: dict[int, str]) -> Labelled:
    names, outlines = [], []
    # By the format's convention, an image with nothing on it needs no label file.
    text = labels.read_text("utf-8-sig", errors="replace") if labels.exists() else ""
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip():
            continue
        where = f"{labels}, line {number}"
        try:
            index, *values = map(float, line.split())
        except ValueError:
            raise InvalidLabels(f"{where}: expected numbers with spaces between.") from None
        if index not in classes:
            raise InvalidLabels(f"{where}: class {index:g} is not in data.yaml.")
        if len(values) < 4 or len(values) % 2:
            raise InvalidLabels(f"{where}: expected a class, then 4 numbers or an outline.")
        points = np.reshape(values, (-1, 2))
        if not (abs(points - 0.5) <= 0.51).all():
            raise InvalidLabels(f"{where}: coordinates must lie between 0 and 1, not in pixels.")
        outline = oval_in(*points) if len(points) == 2 else points
        if not np.ptp(outline, axis=0).all():
            raise InvalidLabels(f"{where}: the box has no area.")
        names.append(classes[int(index)])
        outlines.append(outline)
    return Labelled(image, tuple(names), tuple(outlines), tuple(classes.values()))
