"""Reading one label for each image or pair: from a folder for each class, or from a CSV file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cuspid.cases import cases
from cuspid.inputs import takes
from cuspid.walk import walk
from cuspid_ensemble.cards import class_name
from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.report import VIEWS
from cuspid_training.box_labels import is_image
from cuspid_training.class_labels import SPLITS, UNKNOWN, listed_image, read_rows, split_in


@dataclass(frozen=True)
class LabelledCase:
    files: tuple[Path, ...]
    label: str
    where: str
    """Words that locate the label."""
    split: str | None = None
    patient: str | None = None
    group: str | None = None


def read_cases(path: Path, study: str, images: Path | None = None) -> list[LabelledCase]:
    """`path` is a CSV file, a folder that holds one, or a folder of class folders."""
    tables = [each for each in sorted(path.glob("[!.~]*")) if each.suffix.lower() == ".csv"]
    if len(tables) > 1:
        raise InvalidLabels(f"{path} has {len(tables)} CSV files. Name the one to use.")
    if tables or path.is_file():
        table = tables[0] if tables else path
        found = list(_from_table(table, study, images or table.parent))
    else:
        found = list(_from_folders(path, study, None))
    if not found:
        raise InvalidLabels(
            f"{path} has no labelled images. Put each in a folder named for its class, or list "
            "them in a CSV file."
        )
    seen: set[Path] = set()
    for case in found:
        if seen & set(case.files) or len(set(case.files)) < len(case.files):
            raise InvalidLabels(f"{case.where}: this image is listed twice.")
        seen |= set(case.files)
    return found


def read_split(
    paths: Sequence[Path], study: str, split: str, images: Path | None
) -> list[LabelledCase]:
    """Those in the split, and those that name none."""
    found = [each for path in paths for each in read_cases(path, study, images)]
    if not (chosen := [each for each in found if split == "all" or each.split in (split, None)]):
        raise InvalidLabels(f"No image is in the split `{split}`. Try --split all.")
    return chosen


def _from_table(table: Path, study: str, root: Path) -> Iterator[LabelledCase]:
    columns: tuple[str, ...] = VIEWS if takes(study) == "pair" else ("image",)
    for where, row in read_rows(table, (*columns, "label")):
        if (label := class_name(row["label"])) not in UNKNOWN:
            files = tuple(listed_image(row[each], root, where) for each in columns)
            extras = row.get("patient") or None, class_name(row.get("group", "")) or None
            yield LabelledCase(files, label, where, split_in(row, where), *extras)


def _from_folders(root: Path, study: str, split: str | None) -> Iterator[LabelledCase]:
    for folder in sorted(each for each in root.glob("[!.]*") if each.is_dir()):
        name = class_name(folder.name)
        if name in SPLITS and not split:
            yield from _from_folders(folder, study, SPLITS[name])
            continue
        if folder.name == "__MACOSX":
            continue
        for case in cases((each for each in walk([folder]) if is_image(each.path)), study):
            if takes(study) == "pair" and len(case.files) != 2:
                raise InvalidLabels(
                    f"{case.path} has no partner. A pair's names differ only in `coronal` and "
                    "`sagittal`."
                )
            patient = case.name.parts[0] if len(case.name.parts) > 1 else None
            yield LabelledCase(case.files, name, str(folder), split, patient)
