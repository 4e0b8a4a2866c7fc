"""Working out which kind of labels each path holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.panoramic.checks import QUESTIONS
from cuspid_training.box_labels import Labelled, read_yolo
from cuspid_training.class_labels import Classified, read_classes
from cuspid_training.coco_labels import read_coco


@dataclass
class Sets:
    boxed: list[Labelled] = field(default_factory=list)
    classified: list[Classified] = field(default_factory=list)

    @classmethod
    def read(cls, paths: Sequence[Path], split: str, images: Path | None) -> Sets:
        """YOLO folders, COCO files, CSV files, or folders that hold one COCO or CSV file."""
        sets = cls()
        for path in paths:
            if path.name == "data.yaml" or (path / "data.yaml").exists():
                sets.boxed += read_yolo(path if path.is_dir() else path.parent, split)
            elif (file := _label_file(path)).suffix.lower() == ".json":
                sets.boxed += read_coco(file, images)
            else:
                rows = read_classes(file, images or file.parent, QUESTIONS)
                if not (chosen := [r for r in rows if split == "all" or r.split in (split, None)]):
                    raise InvalidLabels(f"{file} has no `{split}` rows. Try --split all.")
                sets.classified += chosen
        return sets


def _label_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    files = [
        each for pattern in ("*.json", "annotations/*.json", "*.csv") for each in path.glob(pattern)
    ]
    if len(files) != 1:
        raise InvalidLabels(
            f"{path} has no data.yaml, and {len(files)} COCO or CSV files. Name the one to use."
        )
    return files[0]
