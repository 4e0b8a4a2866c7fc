"""The bundled detectors, assembled from Ultralytics' layers, and their losses."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel, PoseModel, RTDETRDetectionModel, yaml_model_load

from cuspid_ensemble.errors import InvalidModel
from cuspid_training.loop import DEVICE, mixed_precision

_LOSS_GAINS = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5, pose=8.0, kobj=1.0)
_KEYPOINT_SIGMA = 0.12
_RARE_OBJECT_LOGIT = -3.5


def build_detector(architecture: str, classes: int) -> Any:
    """An untrained one-channel network: `yolov8n`, `yolov8n-pose` or `rtdetr-n`, at any scale."""
    model: Any
    if architecture.startswith("rtdetr-"):
        layers = _rtdetr_layers(architecture.removeprefix("rtdetr-"), classes)
        model = RTDETRDetectionModel(layers, ch=1, verbose=False)
        decoder = model.model[-1]
        decoder.num_denoising = 24
        for head in (decoder.enc_score_head, *decoder.dec_score_head):
            nn.init.constant_(head.bias, _RARE_OBJECT_LOGIT)
    elif architecture.endswith("-pose"):
        layers = {**_yolo_layers(architecture, classes), "kpt_shape": [2, 3]}
        model = PoseModel(layers, ch=1, verbose=False)
        model.kpt_oks_sigmas = [_KEYPOINT_SIGMA] * 2
    else:
        model = DetectionModel(_yolo_layers(architecture, classes), ch=1, verbose=False)
    model.args, model.nc = _LOSS_GAINS, classes
    return model.to(memory_format=torch.channels_last)


def detection_loss(model: Any, batch: dict[str, Tensor]) -> Tensor:
    """The network's own loss. Convolutions run in mixed precision, box arithmetic in FP32."""
    batch = {name: value.to(DEVICE) for name, value in batch.items()}
    pixels = (batch["img"] / 255).contiguous(memory_format=torch.channels_last)
    decoder = model.model[-1]
    with mixed_precision():
        features = _features(model, pixels)
        if not isinstance(model, RTDETRDetectionModel):
            predicted = {
                name: value.float() if isinstance(value, Tensor) else value
                for name, value in decoder(features).items()
            }
    if isinstance(model, RTDETRDetectionModel):
        owners = batch["batch_idx"].long()
        counts = owners.bincount(minlength=len(pixels)).tolist()
        truth = {**batch, "cls": batch["cls"].long().view(-1), "batch_idx": owners}
        predicted = decoder([each.float() for each in features], {**truth, "gt_groups": counts})
    loss: Tensor = model.loss(batch, predicted)[0].sum()
    return loss


def _features(model: Any, pixels: Tensor) -> list[Tensor]:
    outputs: list[Tensor] = []
    for layer in model.model[:-1]:
        source = [outputs[i] for i in layer.f] if isinstance(layer.f, list) else None
        outputs.append(layer(source or (outputs[layer.f] if outputs else pixels)))
    return [outputs[i] for i in model.model[-1].f]


def _yolo_layers(architecture: str, classes: int) -> dict[str, Any]:
    try:
        return {**yaml_model_load(f"{architecture}.yaml"), "nc": classes}
    except FileNotFoundError:
        raise InvalidModel(f"Unknown architecture {architecture}. Try yolov8n.") from None


def _rtdetr_layers(scale: str, classes: int) -> dict[str, Any]:
    """RT-DETR on YOLOv8's backbone, so that both can start from the teeth network.

    The hybrid encoder is attention over the coarsest level (AIFI), then YOLOv8's cross-scale
    fusion. The decoder has 3 layers, width 128, 4 heads and 40 queries.
    """
    layers = _yolo_layers(f"yolov8{scale}", classes)
    layers["backbone"][-1] = [-1, 1, "AIFI", [256, 8]]
    layers["head"][-1] = [
        layers["head"][-1][0],
        1,
        "RTDETRDecoder",
        [classes, 128, 40, 4, 4, 3, 256],
    ]
    return layers
