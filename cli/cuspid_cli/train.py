"""`cuspid train` and `cuspid phantoms`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cuspid_cli.export import show_release
from cuspid_ensemble.extras import needs_extra


def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="intraoral, periapical or sinus; for the panoramic study teeth, yolo, rtdetr, "
            "quality or restore; or a TOML file."
        ),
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
    models: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Also export it to this repository."),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="A CSV or COCO file for --data."
        ),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="WEIGHTS",
            help="bundled; an earlier run's folder; a file of timm's weights; or imagenet, which "
            "downloads those from huggingface.co.",
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Changes one of the recipe's settings."),
    ] = None,
) -> None:
    """Train one network, ending in an ONNX file and its card. Run it again to resume."""
    if any("=" not in each for each in changes or ()):
        raise typer.BadParameter("--set takes KEY=VALUE.")
    with needs_extra("train", "Training"):
        from cuspid_ensemble.release import bundled_repository
        from cuspid_export.export import Order, export
        from cuspid_export.repository import current_or_none
        from cuspid_training.recipe import Recipe
        from cuspid_training.train import train_network

    given = dict(each.split("=", 1) for each in changes or ())
    plan = Recipe.find(recipe).changed(given).adapted(data, labels, start, steps, keep=given)
    card = train_network(plan, data, out)
    drawn = " phantoms, which says nothing of real images" * (card.evidence == "phantom")
    for name, value in card.validation.items():
        typer.echo(f"{name} on val{drawn}: {value:.3f}")
    folder = out / plan.network
    if not models:
        which = f"--study {plan.study} --network"
        typer.echo(f"Wrote {folder}. Next: cuspid export {which} {folder} --out models")
        return
    base = current_or_none(models, plan.study) or current_or_none(bundled_repository(), plan.study)
    target = (base and base.manifest.target) or "cpu"
    order = Order(plan.study, target, base, {plan.network: folder}, samples=[data])
    show_release(export(order, models), real=True)


def phantoms(
    study: Annotated[str, typer.Argument(help="intraoral, periapical or sinus.")],
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False)],
    count: Annotated[int, typer.Option(min=14, max=100_000, metavar="N")] = 280,
) -> None:
    """Draw a labelled folder, to try training and serving without any patient's images."""
    from cuspid_training.phantoms import write_phantoms

    write_phantoms(study, out, count)
    typer.echo(f"Wrote {count} drawings. Next: cuspid train {study} --data {out} --models models")
