"""Reading PyTorch files without running anything that they name."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from cuspid_ensemble.errors import InvalidModel

_EXPECTED = (
    *("torch.nn.", "torchvision.", "timm.", "ultralytics.", "numpy.", "pathlib.", "argparse."),
    *("types.SimpleNamespace", "builtins.set", "collections.", "functools.partial"),
)


class Inert:
    """Stands in for every class in a pickle. It keeps the attributes and does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            self.__dict__.update(state)


def load_inert(path: Path) -> Any:
    """The file's tensors and plain data, with `Inert` in place of each object."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        if strange := sorted(name for name in names if not name.startswith(_EXPECTED)):
            raise InvalidModel(
                f"{path} refers to code that Cuspid will not run: {', '.join(strange)}. Save the "
                "weights alone, or supply an ONNX file with a card."
            )
        with torch.serialization.safe_globals([(type("Inert", (Inert,), {}), n) for n in names]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except InvalidModel:
        raise
    except Exception as error:  # Unpickling fails in many ways.
        raise InvalidModel(
            f"{path} is not a whole PyTorch checkpoint that can be read safely "
            f"({type(error).__name__}). Save it again with torch.save, or as safetensors."
        ) from None


def weights_in(loaded: Any) -> dict[str, Tensor]:
    """The FP32 state dict in a loaded file, however the training script wrapped it."""
    for key in ("ema", "params_ema", "params", "model_state_dict", "state_dict", "model"):
        if isinstance(loaded, dict) and isinstance(loaded.get(key), dict | Inert):
            return weights_in(loaded[key])
    found = dict(_tensors(loaded, "")) if isinstance(loaded, Inert) else loaded
    return {
        str(name).removeprefix("module.").removeprefix("_orig_mod."): (
            value.float() if value.is_floating_point() else value
        )
        for name, value in (found.items() if isinstance(found, dict) else ())
        if isinstance(value, Tensor)
    }


def _tensors(module: Inert, prefix: str) -> Iterator[tuple[str, object]]:
    parts = vars(module)
    for name, value in (*parts.get("_parameters", {}).items(), *parts.get("_buffers", {}).items()):
        yield prefix + name, value
    for name, child in parts.get("_modules", {}).items():
        if child is not None:
            yield from _tensors(child, f"{prefix}{name}.")
