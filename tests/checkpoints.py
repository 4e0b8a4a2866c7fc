"""Checkpoints as other people's training would have written them."""

import timm
import torch
import torchvision
import transformers
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel

from cuspid_export.torch_onnx import stored_weights
from cuspid_training.detectors import build_detector


def save_ultralytics(model, path, names, size=640):
    model.names = dict(enumerate(names))
    torch.save({"model": None, "ema": model.half(), "train_args": {"imgsz": size}}, path)
    return path


def trained(release, name, path):
    """A bundled detector as a three-channel Ultralytics checkpoint, so that it finds real teeth."""
    grey = build_detector(release.cards[name].architecture, 1)
    kind = RTDETRDetectionModel if name == "rtdetr" else DetectionModel
    model = kind(grey.yaml, ch=3, verbose=False)
    weights = stored_weights(release.folder(name) / "model.onnx")
    weights["model.0.conv.weight"] = weights["model.0.conv.weight"].repeat(1, 3, 1, 1) / 3
    model.load_state_dict(weights, strict=False)
    return save_ultralytics(model, path, ["Impacted Tooth"], 512)


def untrained(architecture, path, names=("impacted_tooth",), size=128):
    torch.manual_seed(0)
    kind = RTDETRDetectionModel if "rtdetr" in architecture else DetectionModel
    return save_ultralytics(
        kind(f"{architecture}.yaml", nc=len(names), verbose=False), path, names, size
    )


def hugging_face_rtdetr(folder):
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=16, hidden_sizes=[16, 32, 48, 64], depths=[1] * 4, layer_type="basic",
        out_indices=[2, 3, 4],
    )  # fmt: skip
    config = transformers.RTDetrConfig(
        backbone_config=backbone, encoder_in_channels=[32, 48, 64], encoder_hidden_dim=32,
        encoder_ffn_dim=64, d_model=32, decoder_in_channels=[32] * 3, decoder_ffn_dim=64,
        decoder_layers=2, num_queries=20, id2label={0: "impacted-tooth", 1: "Implant"},
    )  # fmt: skip
    model = transformers.RTDetrForObjectDetection(config)
    # Without batch statistics every position scores alike, and the choice of queries is chance.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        model.model(torch.rand(2, 3, 160, 320))
    model.save_pretrained(folder)
    transformers.RTDetrImageProcessor(size={"height": 160, "width": 320}).save_pretrained(folder)
    return folder


def timm_vit(classes):
    model = timm.create_model("vit_tiny_patch16_224", depth=1, num_classes=classes)
    torch.nn.init.normal_(model.head.weight, std=0.1)
    return model.eval()


def torchvision_vit(classes):
    model = torchvision.models.VisionTransformer(224, 16, 1, 3, 192, 768, num_classes=classes)
    torch.nn.init.normal_(model.heads.head.weight, std=0.1)
    return model.eval()


def hugging_face_vit(folder, labels):
    config = transformers.ViTConfig(
        hidden_size=64, num_hidden_layers=1, num_attention_heads=2, intermediate_size=128,
        id2label=dict(enumerate(labels)), initializer_range=0.1,
    )  # fmt: skip
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(folder)
    transformers.ViTImageProcessor().save_pretrained(folder)
    return model
