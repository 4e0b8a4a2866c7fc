"""How an impacted-tooth recipe does on a set that it never saw.

    python benchmarks/leave_one_out.py DATA WORK [RECIPE]

It trains once without each set whose findings people labelled, and scores all of that set's images.
"""

from __future__ import annotations

import sys
from pathlib import Path

from cuspid_ensemble.cards import ONNX_FILE
from cuspid_ensemble.detections import decode
from cuspid_export.torch_onnx import stored_weights
from cuspid_export.ultralytics_graph import UltralyticsGraph
from cuspid_training.box_labels import read_yolo
from cuspid_training.box_metrics import Scene, average_precision
from cuspid_training.detectors import build_detector
from cuspid_training.job import run_on
from cuspid_training.pictures import load_picture
from cuspid_training.recipe import Recipe
from cuspid_training.train import train_network
from timing import row


def main(data: Path, work: Path, recipe: Recipe) -> None:
    row("Left out", "Labelled teeth", "AP50, all its images", "AP50, its val images")
    for left_out in (each for each in recipe.sets if not each.model_labelled):
        others = tuple(each for each in recipe.sets if each != left_out)
        out = work / left_out.folder
        card = train_network(recipe.model_copy(update={"sets": others}), data, out)
        network = build_detector(recipe.architecture, len(recipe.classes))
        network.load_state_dict(stored_weights(out / recipe.network / ONNX_FILE), strict=False)
        graph = UltralyticsGraph(network)

        scenes: dict[str, list[Scene]] = {"train": [], "val": []}
        for split, scored in scenes.items():
            for labelled in read_yolo(data / left_out.folder, split):
                image = load_picture(labelled.path, 2048)
                size_wh = (image.shape[1], image.shape[0])
                found = decode(run_on(graph, image, card.canvas), card, size_wh, 0.001)
                scored.append(Scene.of(labelled.only(recipe.classes), found, size_wh))
        whole = scenes["train"] + scenes["val"]
        figures = (f"{average_precision(each):.3f}" for each in (whole, scenes["val"]))
        row(left_out.folder, sum(len(each.truth) for each in whole), *figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Recipe.find((*sys.argv[3:], "yolo")[0]))
