"""One of the quality paper's ViT classifiers, from timm, torchvision or Hugging Face."""

from __future__ import annotations

import math
import re
from pathlib import Path

import timm.models.vision_transformer
import torchvision
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Classifier, Head, class_name
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.panoramic.checks import HEADS
from cuspid_export.sources.hugging_face import load_pretrained, read_json, read_preprocessing
from cuspid_export.sources.pickles import load_inert, weights_in
from cuspid_export.sources.source import Source
from cuspid_export.torch_onnx import Normalised

_MLP_NORMS = (".norm2", ".ln_2")
_SIZES = {192: ("Ti", 3), 384: ("S", 6), 768: ("B", 12), 1024: ("L", 16)}


class _Probabilities(Normalised):
    order: list[int]

    def forward(self, pixels: Tensor) -> Tensor:
        output = super().forward(pixels)
        logits: Tensor = getattr(output, "logits", output)
        return logits.softmax(dim=1)[:, self.order]


def load_vit(path: Path, check: str) -> Source:
    """A bare state dict gets the paper's preprocessing and its numbering of the classes."""
    settings = read_json(path / "config.json") if path.is_dir() else {}
    if "model_type" in settings:
        network, labels = load_pretrained(path, {"vit": "ViTForImageClassification"})
        canvas, mean, deviation = read_preprocessing(path, normalised_by_default=True)
        name = "ViT (Transformers)"
    else:
        network, name, side, count = _rebuild(path / "model.safetensors" if settings else path)
        usual = settings.get("pretrained_cfg", {})
        labels = tuple(map(class_name, settings.get("label_names") or range(count)))
        mean = usual.get("mean", IMAGENET_DEFAULT_MEAN)
        deviation = usual.get("std", IMAGENET_DEFAULT_STD)
        resample = usual.get("interpolation", "bilinear")
        canvas = Canvas(width=side, height=side, fit="stretch", resample=resample, levels="as_is")
    module = _Probabilities(network, mean, deviation)
    module.order = _class_order(labels, check, path)
    head = Head(name=check, classes=HEADS[check], evidence="user-supplied", validated=True)
    return Source(name, module, canvas, Classifier(heads=(head,)))


def _class_order(labels: tuple[str, ...], check: str, path: Path) -> list[int]:
    for names in (HEADS[check], [str(index) for index in range(len(HEADS[check]))]):
        plain = [label.removeprefix("label_") for label in labels]
        if sorted(plain) == sorted(names):
            return [plain.index(name) for name in names]
    raise InvalidModel(
        f"{path} has the classes {', '.join(labels[:6])}; {check} needs "
        f"{', '.join(HEADS[check])}, by these names or numbered in this order."
    )


def _rebuild(path: Path) -> tuple[nn.Module, str, int, int]:
    """The network, its name, the side of its input and its number of classes."""
    weights = weights_in(load_inert(path))
    from_timm = "patch_embed.proj.weight" in weights
    try:
        width, _, patch, _ = weights[
            "patch_embed.proj.weight" if from_timm else "conv_proj.weight"
        ].shape
        positions = weights["pos_embed" if from_timm else "encoder.pos_embedding"].shape[1]
        side, (size, heads) = math.isqrt(positions - 1) * patch, _SIZES[width]
        depth = sum(bool(re.search(r"\.(norm1|ln_1)\.weight", name)) for name in weights)
        network: nn.Module
        if from_timm:
            count = len(weights["head.weight"])
            network = timm.models.vision_transformer.VisionTransformer(
                side, patch, num_classes=count, embed_dim=width, depth=depth, num_heads=heads
            )
        else:
            count = len(weights["heads.head.weight"])
            network = torchvision.models.VisionTransformer(
                side, patch, depth, heads, width, 4 * width, num_classes=count
            )
            network.encoder.layers.apply(_without_fast_path)  # type: ignore[union-attr]
        network.load_state_dict(weights)
    except (KeyError, RuntimeError):
        raise InvalidModel(
            f"{path} is not a ViT classifier from timm or torchvision. Give one of those, a "
            "Hugging Face folder, or an ONNX file with a card."
        ) from None
    # Only the class token is read afterwards, so the last block's MLP can skip the others.
    *_, last_norm = (each for name, each in network.named_modules() if name.endswith(_MLP_NORMS))
    last_norm.register_forward_pre_hook(lambda _, given: given[0][:, :1])
    return network.eval(), f"ViT-{size}/{patch}", side, count


def _without_fast_path(module: nn.Module) -> None:
    """PyTorch's fused attention has no ONNX form, and any hook turns it off."""
    if isinstance(module, nn.MultiheadAttention):
        module.register_forward_pre_hook(lambda _, given: (given[0], given[1].clone(), given[2]))
