"""Working out which kind of labels a path holds."""

from __future__ import annotations

from pathlib import Path

from cuspid_ensemble.errors import InvalidLabels
from cuspid_training.box_labels import Labelled, read_yolo
from cuspid_training.coco_labels import read_coco


def label_file(path: Path) -> Path:
    """The path itself, or a folder's `data.yaml`, or else its one COCO or CSV file."""
    if not path.is_dir():
        return path
    files = list(path.glob("data.yaml")) or [
        each for pattern in ("*.json", "annotations/*.json", "*.csv") for each in path.glob(pattern)
    ]
    if len(files) != 1:
        raise InvalidLabels(
            f"{path} has no data.yaml, and {len(files)} COCO or CSV files. Name the one to use."
        )
    return files[0]


def holds_boxes(path: Path) -> bool:
    return label_file(path).suffix.lower() in (".yaml", ".json")


def read_boxes(path: Path, split: str, images: Path | None) -> list[Labelled]:
    if not holds_boxes(path):
        raise InvalidLabels(f"{path} holds no boxes. Give a YOLO folder or a COCO file.")
    file = label_file(path)
    return read_yolo(file.parent, split) if file.suffix == ".yaml" else read_coco(file, images)
