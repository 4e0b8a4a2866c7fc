"""Folders that Hugging Face's `save_pretrained` wrote."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Detector, class_name
from cuspid_ensemble.errors import InvalidModel
from cuspid_export.sources.source import Source
from cuspid_export.torch_onnx import Normalised

_DETECTORS = {"rt_detr": "RTDetrForObjectDetection", "rt_detr_v2": "RTDetrV2ForObjectDetection"}


class _Queries(Normalised):
    def forward(self, pixels: Tensor) -> Tensor:
        output = super().forward(pixels)
        return torch.cat([output.pred_boxes, output.logits.sigmoid()], dim=-1)


def load_rtdetr(folder: Path) -> Source:
    network, classes = load_pretrained(folder, _DETECTORS)
    canvas, mean, deviation = read_preprocessing(folder, normalised_by_default=False)
    output = Detector(
        layout="detr", classes=classes, candidates=network.config.num_queries, overlap=1
    )
    return Source(network.config.model_type, _Queries(network, mean, deviation), canvas, output)


def load_pretrained(folder: Path, classes_by_type: dict[str, str]) -> tuple[Any, tuple[str, ...]]:
    """The network and its class names. Only Transformers' own code runs, and nothing is fetched."""
    settings = read_json(folder / "config.json")
    kind = settings.get("model_type")
    if settings.get("backbone") and not settings.get("backbone_config"):
        raise InvalidModel(
            f"{folder} names a backbone that would have to be downloaded. Save it again with a "
            "current Transformers, which writes the backbone's configuration."
        )
    if kind not in classes_by_type:
        raise InvalidModel(
            f"{folder} holds a model of type {kind}; here Cuspid takes "
            f"{' or '.join(classes_by_type)}. Supply others as an ONNX file with a card."
        )
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        network, report = getattr(transformers, classes_by_type[kind]).from_pretrained(
            folder,
            local_files_only=True,
            weights_only=True,
            output_loading_info=True,
            dtype=torch.float32,
            attn_implementation="eager",
        )
    except Exception as error:  # Transformers, safetensors and pickle each have their own.
        raise InvalidModel(f"{folder} cannot be loaded: {str(error).splitlines()[0]}") from None
    if missing := report["missing_keys"]:
        raise InvalidModel(f"{folder} lacks {len(missing)} of its weights, such as {min(missing)}.")
    labels = network.config.id2label
    return network.eval(), tuple(class_name(labels[index]) for index in range(len(labels)))


def read_preprocessing(
    folder: Path, *, normalised_by_default: bool
) -> tuple[Canvas, list[float], list[float]]:
    settings = read_json(folder / "preprocessor_config.json")
    size = settings.get("size")
    size = {"height": size, "width": size} if isinstance(size, int) else size or {}
    unusual = settings.get("do_pad") or settings.get("do_center_crop")
    if unusual or not size.get("height") or not settings.get("do_rescale", True):
        raise InvalidModel(
            f"{folder} does more than resize to a height and width, and scale. Supply it as an "
            "ONNX file with a card."
        )
    canvas = Canvas(
        width=size["width"],
        height=size["height"],
        fit="stretch",
        resample="bicubic" if settings.get("resample") == 3 else "bilinear",
        levels="as_is",
    )
    if settings.get("do_normalize", normalised_by_default):
        return canvas, settings.get("image_mean", [0.5] * 3), settings.get("image_std", [0.5] * 3)
    return canvas, [0] * 3, [1] * 3


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, TypeError):
        raise InvalidModel(f"{path} is missing or is not JSON.") from None
