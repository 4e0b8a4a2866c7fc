"""Ultralytics' YOLO and RT-DETR checkpoints."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn
from ultralytics.nn import modules, tasks

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import class_name
from cuspid_ensemble.errors import InvalidModel
from cuspid_export.sources.pickles import load_inert, weights_in
from cuspid_export.sources.source import Source
from cuspid_export.ultralytics_graph import UltralyticsGraph

_MODELS = {
    "Detect": tasks.DetectionModel,
    "v10Detect": tasks.DetectionModel,
    "Segment": tasks.SegmentationModel,
    "RTDETRDecoder": tasks.RTDETRDetectionModel,
}
_FETCHES_WEIGHTS = {"TorchVision"}
_TALLEST_PANORAMIC = 0.6
_LICENCE = "As its owner states. Ultralytics claims AGPL-3.0 over weights trained with its code."


def load_ultralytics(path: Path, heights_per_width: Sequence[float]) -> Source:
    """Rebuilt from its layer list, with the preprocessing that Ultralytics' `predict` gives it.

    `predict` pads a YOLO's input only up to a whole stride, so its canvas is fitted to the
    samples' shape, or without samples to the tallest usual panoramic.
    """
    checkpoint = load_inert(path)
    saved = (
        (checkpoint.get("ema") or checkpoint.get("model")) if isinstance(checkpoint, dict) else None
    )
    layers = getattr(saved, "yaml", None)
    if not isinstance(layers, dict):
        raise InvalidModel(
            f"{path} is not an Ultralytics checkpoint. Give the best.pt that training wrote, a "
            "Hugging Face RT-DETR folder, or an ONNX file with a card."
        )
    head = _check_layers(layers, path)
    weights = weights_in(saved)
    try:
        channels = next(each.shape[1] for each in weights.values() if each.ndim == 4)
        network = _MODELS[head](layers, ch=channels, verbose=False)
        if not any(name.endswith(".bn.weight") for name in weights):
            network.fuse(verbose=False)
        network.load_state_dict(weights)
    except (RuntimeError, KeyError, TypeError, ValueError, StopIteration):
        raise InvalidModel(
            f"The weights in {path} do not fit its layer list. Give the checkpoint as training "
            "wrote it, not pruned or stripped, or an ONNX file with a card."
        ) from None

    size = (checkpoint.get("train_args") or {}).get("imgsz") or 640
    side = math.ceil((size if isinstance(size, int) else max(size)) / 32) * 32
    width = height = side
    if head != "RTDETRDecoder":
        stride = int(network.stride.max())
        tallest = min(1, max(heights_per_width, default=_TALLEST_PANORAMIC))
        width, height = (
            math.ceil(round(each) / stride) * stride for each in (side, side * tallest)
        )
    canvas = Canvas(
        width=width,
        height=height,
        fit="stretch" if head == "RTDETRDecoder" else "letterbox",
        resample="linear",
        levels="as_is",
    )
    names = vars(saved).get("names") or range(layers["nc"])
    classes = [class_name(names[index]) for index in range(len(names))]
    graph = UltralyticsGraph(network)
    output = graph.describe(canvas, classes, overlap=1 if head == "RTDETRDecoder" else 0.7)
    architecture = Path(str(layers.get("yaml_file", head)).replace("\\", "/")).stem
    return Source(architecture, graph, canvas, output, _LICENCE)


def _check_layers(layers: dict[str, Any], path: Path) -> str:
    """The name of the last layer. Ultralytics looks each name up, and evaluates `activation`."""
    names = [str(row[2]) for row in (*layers.get("backbone", ()), *layers.get("head", ()))]
    for name in names:
        kind = (
            getattr(nn, name[3:], None) if name.startswith("nn.") else getattr(modules, name, None)
        )
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)) or name in _FETCHES_WEIGHTS:
            raise InvalidModel(
                f"{path} uses the layer {name}, which is not one of Ultralytics' own. Export it "
                "to ONNX yourself and supply that with a card."
            )
    activation = str(layers.get("activation") or "nn.SiLU()")
    if not re.fullmatch(r"(torch\.)?nn\.[A-Z]\w+\([\d.]*\)", activation):
        raise InvalidModel(f"{path} has code for an activation, which Cuspid will not run.")
    if not names or names[-1] not in _MODELS:
        raise InvalidModel(
            f"{path} is not a box detector. Give a YOLO (v8 or later) detection or segmentation "
            "checkpoint, or an RT-DETR."
        )
    return names[-1]
