"""`cuspid train`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cuspid_ensemble.extras import needs_extra


def train(
    recipe: Annotated[
        str, typer.Argument(help="teeth, yolo, rtdetr, quality, restore, or a TOML file.")
    ],
    data: Annotated[
        Path,
        typer.Option(
            metavar="DIR",
            envvar="CUSPID_DATA",
            exists=True,
            file_okay=False,
            help="Your own labelled folder, or the one that holds the recipe's sets.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False)] = Path("runs"),
    labels: Annotated[
        Path | None,
        typer.Option(metavar="CSV", exists=True, dir_okay=False, help="Your own quality labels."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="bundled|DIR", help="Weights to carry on from."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's.")] = None,
) -> None:
    """Train one network, ending in an ONNX file and its card. Run it again to resume."""
    with needs_extra("train", "Training"):
        from cuspid_training.recipe import Recipe
        from cuspid_training.train import train_network

    plan = Recipe.find(recipe).adapted(data, labels, start, steps)
    card = train_network(plan, data, out)
    for name, value in card.validation.items():
        typer.echo(f"{name} on val: {value:.3f}")
    folder = out / plan.network
    typer.echo(f"Wrote {folder}. Next: cuspid export --{plan.network} {folder} --out models")
