"""The training loop that every recipe shares."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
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
_CHECKS = 30
_TELL_EVERY_S = 30


def mixed_precision(*, on_cpu: bool = True) -> torch.autocast:
    """bf16 where the hardware has it; elsewhere it would be emulated, and slower than FP32."""
    if DEVICE.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, on_cpu and torch.cpu._is_avx512_bf16_supported())


@dataclass(frozen=True)
class Watch:
    """What early stopping needs."""

    val_loss: Callable[[], float]
    data: str
    """Names the examples, so that a run is not resumed on others."""


def fit(
    model: nn.Module,
    loss_of_batch: Callable[[Generator], Tensor],
    recipe: Recipe,
    checkpoint: Path,
    watch: Watch | None = None,
) -> None:
    """Train in place, ending on a running average of the weights. Resumes from `checkpoint`.

    With a `watch`, it ends on the average that did best on val, and may stop early.
    """
    model.to(DEVICE).train()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    live = {name: value for name, value in model.state_dict().items() if value.is_floating_point()}
    settings = recipe.model_dump_json(exclude={"home", "licence", "evidence", "resumes"})
    run: dict[str, Any] = {"average": _copied(live), "step": 0, "lowest": math.inf, "stale": 0}
    run["settings"] = settings + (watch.data if watch else "")
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=DEVICE, weights_only=True)
        if saved["settings"] != run["settings"]:
            raise InvalidModel(
                f"{checkpoint} is from a run with other settings or images. Delete it, or choose "
                "another --out folder."
            )
        model.load_state_dict(saved.pop("model"))
        optimiser.load_state_dict(saved.pop("optimiser"))
        run |= saved

    every = max(10, recipe.steps // _CHECKS) if watch else _SAVE_EVERY
    done, losses = run["step"], []
    started = told = time.monotonic()
    while run["step"] < recipe.steps and run["stale"] != recipe.patience:
        step = run["step"] = run["step"] + 1
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * _schedule(step / recipe.steps)
        torch.manual_seed(recipe.seed * recipe.steps + step)
        loss = loss_of_batch(np.random.default_rng([recipe.seed, step]))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if nn.utils.clip_grad_norm_(weights, recipe.clip_norm).isfinite():
            optimiser.step()
        for name, value in live.items():
            run["average"][name].lerp_(value, min(1, 20 / step))
        losses.append(loss.item())

        due, checked = step % every == 0 or step == recipe.steps, ""
        if due:
            checked = f", {_check(model, live, run, watch):.3f} on val" if watch else ""
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(run | state, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
        if due or time.monotonic() > told + _TELL_EVERY_S:
            told = time.monotonic()
            left_min = (told - started) / (step - done) * (recipe.steps - step) / 60
            log.info(
                "step %d of %d, loss %.3f%s, %.0f min left",
                *(step, recipe.steps, np.mean(losses[-every:]), checked, left_min),
            )
    if run["step"] < recipe.steps:
        log.info("Stopped early: the last %d checks on val found nothing better.", run["stale"])
    model.load_state_dict(run.get("best", run["average"]), strict=False)
    model.cpu().eval()


@torch.no_grad()
def _check(model: nn.Module, live: dict[str, Tensor], run: dict[str, Any], watch: Watch) -> float:
    """The averaged weights' loss on val. They are kept if it is the lowest so far."""
    training = _copied(live)
    model.load_state_dict(run["average"], strict=False)
    model.eval()
    loss = watch.val_loss()
    model.load_state_dict(training, strict=False)
    model.train()
    run["stale"] += 1
    if loss < run["lowest"]:
        run.update(best=_copied(run["average"]), lowest=loss, stale=0)
    return loss


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in tensors.items()}


def _schedule(progress: float) -> float:
    return min(1, progress / 0.04) * (0.02 + 0.49 * (1 + math.cos(math.pi * progress)))
