"""What a kind of network gives the training loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import torch
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Layout
from cuspid_ensemble.imaging.paint import paint
from cuspid_training.examples import Examples


@dataclass(frozen=True)
class Finished:
    module: torch.nn.Module
    """Takes uint8 canvases."""
    output: Layout
    validation: dict[str, float]


class Job(Protocol):
    @property
    def network(self) -> torch.nn.Module: ...

    def loss(self, rng: Generator) -> torch.Tensor:
        """The loss on a newly drawn batch."""

    def finish(self) -> Finished:
        """The trained network as it is served, with its figures on the val images."""


@runtime_checkable
class WatchedJob(Job, Protocol):
    """One that stops early."""

    @property
    def examples(self) -> Examples[Any]: ...

    def val_loss(self) -> float: ...


@torch.no_grad()
def run_on(module: torch.nn.Module, image: Grey, canvas: Canvas) -> Array:
    output: Array = module.eval()(torch.from_numpy(paint(image, [canvas])[0])[None, None])[
        0
    ].numpy()
    return output
