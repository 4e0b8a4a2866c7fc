"""CVApool against average pooling, on real labels.

    python benchmarks/pooling.py DATA WORK [--seeds N]

No intraoral set is public, so crops around the boxes of `findings-oval`, which are panoramics,
stand in. Early stopping uses a fifth of the training crops, so val is seen only here. Training
downloads timm's EfficientNet-B2 from huggingface.co.
"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

import cv2

from cuspid_export.export import Order, export
from cuspid_training.box_labels import bounds, read_yolo
from cuspid_training.intraoral.evaluate import evaluate, read
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import IMAGENET, Recipe
from cuspid_training.train import train_network
from timing import row, served

_MOST_OF_A_CLASS = 300
_SMALL = {"width": "128", "height": "128", "batch": "16", "steps": "300"}


def write_crops(data: Path, split: str, out: Path) -> None:
    """A folder for each class, and in it one for each panoramic, which stands for its patient."""
    counts: Counter[str] = Counter()
    for labelled in read_yolo(data / "findings-oval", split):
        picture = load_picture(labelled.path, 2048)
        boxes = bounds([each * picture.shape[::-1] for each in labelled.outlines])
        for name, (x0, y0, x1, y1) in zip(labelled.names, boxes, strict=True):
            counts[name] += 1
            if counts[name] <= _MOST_OF_A_CLASS:
                side = round(1.2 * max(x1 - x0, y1 - y0, 40))
                crop = cv2.getRectSubPix(picture, (side, side), ((x0 + x1) / 2, (y0 + y1) / 2))
                (folder := out / name / labelled.path.stem).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(folder / f"{counts[name]}.png"), crop)


def main(data: Path, work: Path, seeds: int) -> None:
    for split in ("train", "val"):
        write_crops(data, split, work / "crops" / split)
    train, labels = work / "crops" / "train", read([work / "crops" / "val"], "all", None)
    row("Seed", "Pooling", "Precision", "Crops", "Accuracy", "Macro F1", "Answered", "Bowker's p")
    for seed in range(seeds):
        earlier = None
        for pooling in ("average", "cva"):
            out = work / f"{pooling}-{seed}"
            recipe = Recipe.find("intraoral").changed(
                _SMALL | {"pooling": pooling, "seed": str(seed)}
            )
            train_network(recipe.adapted(train, None, IMAGENET, None), train, out)
            sources = {recipe.network: out / recipe.network}
            order = Order("intraoral", "cpu", None, sources, samples=[train])
            release = export(order, out / "models")
            with served(release) as client:
                evaluation = evaluate(client, labels)
            if earlier:
                evaluation.compare(earlier)
            earlier, build = evaluation, release.build(recipe.network)
            figures = evaluation.sections[recipe.network].figures
            shown = (
                figures.get(n, "") for n in ("accuracy", "macro_f1", "answered", "other_bowker_p")
            )
            row(seed, pooling, build and build.precision, len(labels), *shown)
    print("Always the commonest class:", figures["majority_accuracy"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    main(arguments.data, arguments.work.resolve(), arguments.seeds)
