"""The training loop that every recipe shares."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from cuspid_ensemble.errors import InvalidModel
from cuspid_training.recipe import Recipe

log = logging.getLogger(__name__)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_SAVE_EVERY = 100


def mixed_precision() -> torch.autocast:
    """bf16 where the hardware has it; elsewhere it would be emulated, and slower than FP32."""
    if DEVICE.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


def fit(
    model: nn.Module, loss_of_batch: Callable[[Generator], Tensor], recipe: Recipe, checkpoint: Path
) -> None:
    """Train in place, ending on a running average of the weights. Resumes from `checkpoint`."""
    model.to(DEVICE).train()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    live = {name: value for name, value in model.state_dict().items() if value.is_floating_point()}
    average = {name: value.clone() for name, value in live.items()}
    settings, done = recipe.model_dump_json(exclude={"home", "licence", "evidence", "resumes"}), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=DEVICE, weights_only=True)
        if saved["settings"] != settings:
            raise InvalidModel(
                f"{checkpoint} is from a run with other settings. Delete it, or choose another "
                "--out folder."
            )
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        average, done = saved["average"], saved["step"]

    losses, started = [], time.monotonic()
    for step in range(done + 1, recipe.steps + 1):
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * _schedule(step / recipe.steps)
        torch.manual_seed(recipe.seed * recipe.steps + step)
        loss = loss_of_batch(np.random.default_rng([recipe.seed, step]))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if nn.utils.clip_grad_norm_(weights, recipe.clip_norm).isfinite():
            optimiser.step()
        for name, value in live.items():
            average[name].lerp_(value, min(1, 20 / step))
        losses.append(loss.item())
        if step % _SAVE_EVERY == 0 or step == recipe.steps:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            partial = checkpoint.with_suffix(".partial")
            torch.save({**state, "average": average, "step": step, "settings": settings}, partial)
            partial.replace(checkpoint)
            left_min = (time.monotonic() - started) / (step - done) * (recipe.steps - step) / 60
            log.info(
                "step %d of %d, loss %.3f, %.0f min left",
                *(step, recipe.steps, np.mean(losses[-_SAVE_EVERY:]), left_min),
            )
    model.load_state_dict(average, strict=False)
    model.cpu().eval()


def _schedule(progress: float) -> float:
    return min(1, progress / 0.04) * (0.02 + 0.49 * (1 + math.cos(math.pi * progress)))
