"""A timm network for grey pictures, with the weights that the user named."""

from __future__ import annotations

from typing import Any

import timm

from cuspid_ensemble.errors import InvalidModel
from cuspid_training.recipe import IMAGENET


def timm_model(architecture: str, weights: str | None, **settings: Any) -> Any:
    """`weights` is a file, `imagenet` to fetch timm's from huggingface.co, or None for random."""
    source = {"file": weights} if weights not in (None, IMAGENET) else None
    try:
        return timm.create_model(
            architecture, bool(weights), pretrained_cfg_overlay=source, in_chans=1, **settings
        )
    except Exception as error:  # The hub, the unpickler and torch each have their own.
        raise InvalidModel(
            f"The {architecture} weights cannot be taken from {weights} ({type(error).__name__}). "
            "Give --from timm's file for that network, or leave it out to start from nothing."
        ) from None
