"""The panoramic study's labels, of whichever kinds the paths hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.panoramic.checks import QUESTIONS
from cuspid_training.box_labels import Labelled
from cuspid_training.class_labels import Classified, read_classes
from cuspid_training.label_files import holds_boxes, label_file, read_boxes


@dataclass
class Sets:
    boxed: list[Labelled] = field(default_factory=list)
    classified: list[Classified] = field(default_factory=list)

    @classmethod
    def read(cls, paths: Sequence[Path], split: str, images: Path | None) -> Sets:
        """YOLO folders, COCO files, CSV files, or folders that hold one COCO or CSV file."""
        sets = cls()
        for path in paths:
            if holds_boxes(path):
                sets.boxed += read_boxes(path, split, images)
            else:
                file = label_file(path)
                rows = read_classes(file, images or file.parent, QUESTIONS)
                if not (chosen := [r for r in rows if split == "all" or r.split in (split, None)]):
                    raise InvalidLabels(f"{file} has no `{split}` rows. Try --split all.")
                sets.classified += chosen
        return sets
