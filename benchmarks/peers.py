"""The papers' stack, as an engineer would assemble it from Ultralytics, timm and ensemble-boxes."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import openvino as ov
import timm
import torch
from ensemble_boxes import weighted_boxes_fusion
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from ultralytics import RTDETR, YOLO
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel

from cuspid_ensemble.panoramic.checks import ADVICE, HEADS
from cuspid_ensemble.runtimes.cpu import usable_cores

# Random weights give tiny activations, which would slow PyTorch down unfairly.
torch.set_flush_denormal(True)

_VIT = "vit_base_patch16_224"
_DETECTORS = {
    "yolo": (YOLO, DetectionModel, "yolov8l.yaml"),
    "rtdetr": (RTDETR, RTDETRDetectionModel, "rtdetr-l.yaml"),
}


def write_checkpoints(folder: Path) -> dict[str, Path]:
    """YOLOv8-L, RT-DETR-L and six ViT-B/16 with random weights, which is enough for timing."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name}.pt" for name in (*_DETECTORS, *ADVICE)}
    for seed, (name, path) in enumerate(paths.items()):
        torch.manual_seed(seed)
        if path.exists():
            continue
        if name in _DETECTORS:
            _, kind, layers = _DETECTORS[name]
            model = kind(layers, nc=1, verbose=False)
            model.names = {0: "impacted_tooth"}
            if name == "rtdetr":  # Else all 300 queries would count as findings.
                torch.nn.init.constant_(model.model[-1].dec_score_head[-1].bias, -8)
            torch.save({"model": model.half(), "train_args": {"imgsz": 640}}, path)
        else:
            torch.save(timm.create_model(_VIT, num_classes=len(HEADS[name])).state_dict(), path)
    return paths


class Stack:
    """From a file's bytes to fused boxes and six answers, one network after another."""

    def __init__(
        self, detectors: Sequence[Callable[[Any], Any]], vits: Sequence[Callable[[Any], Any]]
    ) -> None:
        self._detectors, self._vits = detectors, vits

    def __call__(self, data: bytes) -> object:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        found = [detect(image)[0].boxes.cpu().numpy() for detect in self._detectors]
        fused = weighted_boxes_fusion(
            [each.xyxyn for each in found],
            [each.conf for each in found],
            [each.cls for each in found],
        )
        small = (cv2.resize(image, (224, 224)) / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
        pixels = np.ascontiguousarray(small.transpose(2, 0, 1)[None], np.float32)
        return fused, [vit(pixels) for vit in self._vits]


def in_pytorch(paths: dict[str, Path], device: str) -> Stack:
    """FP32 on a CPU, FP16 on a GPU."""
    kind = torch.float16 if device == "cuda" else torch.float32

    def classifier(name: str) -> Callable[[Any], Any]:
        model = _vit(paths[name], name).to(device, kind)
        return torch.inference_mode()(lambda x: model(torch.from_numpy(x).to(device, kind)).cpu())

    settings = {"device": device, **({"half": True} if device == "cuda" else {})}
    detectors = [_predictor(n, paths[n], **settings) for n in _DETECTORS]
    for detect in detectors:
        detect(np.zeros((64, 64, 3), np.uint8))
    torch.set_num_threads(usable_cores())  # Ultralytics has just taken one core away.
    return Stack(detectors, [classifier(name) for name in ADVICE])


def in_openvino(paths: dict[str, Path]) -> Stack:
    """Ultralytics' export and OpenVINO's conversion, all with their default settings."""
    detectors = [_predictor(name, _exported(name, paths[name], "default")) for name in _DETECTORS]
    for name in ADVICE:
        if not (saved := paths[name].with_suffix(".xml")).exists():
            example = torch.zeros(1, 3, 224, 224)
            model = ov.convert_model(
                _vit(paths[name], name), example_input=example, input=example.shape
            )
            ov.save_model(model, saved)
    return Stack(detectors, [ov.compile_model(paths[n].with_suffix(".xml"), "CPU") for n in ADVICE])


def tuned_openvino(
    paths: dict[str, Path], images: Path, sizes_hw: dict[str, list[int]], vits: Sequence[Path]
) -> Stack:
    """Ultralytics' INT8 export at our input sizes, with the very ViTs that we serve."""
    data = paths["yolo"].with_name("calibration") / "data.yaml"
    shutil.copytree(
        images, data.parent / "images", copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    data.write_text("train: images\nval: images\nnames: [impacted_tooth]\n")
    detectors = [
        _predictor(n, _exported(n, paths[n], "tuned", int8=True, imgsz=size, data=data), imgsz=size)
        for n, size in sizes_hw.items()
    ]
    compiled = [ov.compile_model(each, "CPU") for each in vits]
    return Stack(detectors, [lambda x, vit=vit: vit(x[:, :1].astype("u1")) for vit in compiled])


def _vit(path: Path, name: str) -> Any:
    model = timm.create_model(_VIT, num_classes=len(HEADS[name]))
    model.load_state_dict(torch.load(path))
    return model.eval()


def _exported(name: str, path: Path, label: str, **settings: Any) -> Path:
    folder = path.with_name(f"{name}_{label}_openvino_model")
    if not folder.exists():
        Path(_DETECTORS[name][0](path).export(format="openvino", **settings)).rename(folder)
    return folder


def _predictor(name: str, path: Path, **settings: Any) -> Callable[[Any], Any]:
    model = _DETECTORS[name][0](str(path))
    return lambda image: model.predict(image, verbose=False, **settings)
