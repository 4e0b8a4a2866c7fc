"""Reading a CSV file of labels, as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cuspid_ensemble.cards import class_name
from cuspid_ensemble.errors import InvalidLabels

UNKNOWN = {"", "?", "na", "n_a", "not_assessed"}
SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass(frozen=True)
class Classified:
    """An image file and the index of its class for each question that was answered."""

    path: Path
    split: str | None
    classes: Mapping[str, int]


def read_rows(
    path: Path, needed: tuple[str, ...] = ("image",)
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row below the header that has the needed columns, with words that locate it."""
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InvalidLabels(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidLabels(f"{path} is not UTF-8. Save it as 'CSV UTF-8'.") from None
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            named = (list(map(class_name, row)) for row in rows)
            header = next((keys for keys in named if set(needed) <= set(keys)), None)
            if header is None:
                continue
            if twice := {name for name in header if name and header.count(name) > 1}:
                raise InvalidLabels(f"{path} has two columns named {min(twice)}.")
            for row in rows:
                where = f"{path}, line {rows.line_num}"
                if any(cell.strip() for cell in row[len(header) :]):
                    raise InvalidLabels(f"{where}: there are more cells than columns.")
                if any(cell.strip() for cell in row):
                    cells = [cell.strip() for cell in row] + [""] * len(header)
                    yield where, dict(zip(header, cells, strict=False))
        except csv.Error as error:
            raise InvalidLabels(f"{path}, line {rows.line_num}: {error}.") from None
        return
    columns = " and ".join(f"`{name}`" for name in needed)
    raise InvalidLabels(f"{path} needs a header row with a column named {columns}.")


def listed_image(cell: str, root: Path, where: str) -> Path:
    if not os.path.isfile(image := root / cell.replace("\\", "/")):
        raise InvalidLabels(f"{where}: no such image under {root}.")
    return image


def split_in(row: Mapping[str, str], where: str) -> str | None:
    if (split := class_name(row.get("split", ""))) and split not in SPLITS:
        raise InvalidLabels(f"{where}: split is '{split}'; use train, val or test.")
    return SPLITS.get(split)


def read_classes(path: Path, root: Path, heads: Mapping[str, tuple[str, ...]]) -> list[Classified]:
    """Labels by class name or number. Images are relative to `root`; a blank means unknown."""
    labelled: dict[Path, Classified] = {}
    for where, row in read_rows(path):
        if not heads.keys() & row.keys():
            raise InvalidLabels(f"{path} needs at least one of the columns {', '.join(heads)}.")
        image = listed_image(row["image"], root, where)
        if image in labelled:
            raise InvalidLabels(f"{where}: this image is listed twice.")
        classes = {
            head: _class_index(row[head], names, f"{where}: {head}")
            for head, names in heads.items()
            if class_name(row.get(head, "")) not in UNKNOWN
        }
        labelled[image] = Classified(image, split_in(row, where), classes)
    if not labelled:
        raise InvalidLabels(f"{path} lists no images.")
    return list(labelled.values())


def _class_index(cell: str, names: tuple[str, ...], where: str) -> int:
    if class_name(cell) in names:
        return names.index(class_name(cell))
    if (number := re.fullmatch(r"(\d)([.,]0+)?", cell)) and int(number[1]) < len(names):
        return int(number[1])
    choices = ", ".join(f"{name} ({index})" for index, name in enumerate(names))
    raise InvalidLabels(f"{where} is '{cell}'; use {choices}, or leave it blank.")
