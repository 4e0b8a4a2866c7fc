"""`cuspid export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cuspid_cli.shared import StudyName
from cuspid_ensemble.extras import needs_extra

if TYPE_CHECKING:
    from cuspid_ensemble.release import Release


def _source(what: str) -> Any:
    return typer.Option(metavar="FILE", exists=True, help=what)


def export(
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="The model repository to add to.")
    ],
    yolo: Annotated[Path | None, _source("An Ultralytics checkpoint.")] = None,
    rtdetr: Annotated[Path | None, _source("The same, or a Hugging Face folder.")] = None,
    quality: Annotated[
        list[str] | None,
        typer.Option(metavar="[CHECK=]FILE", help="A shared trunk, or a ViT for each check."),
    ] = None,
    teeth: Annotated[Path | None, _source("From `cuspid train teeth`.")] = None,
    restore: Annotated[Path | None, _source("A GFP-GAN, or from `cuspid train restore`.")] = None,
    network: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="For another --study, from `cuspid train`."),
    ] = None,
    target: Annotated[Literal["cpu", "cuda", "tensorrt"], typer.Option()] = "cpu",
    precision: Annotated[
        Literal["int8", "fp16", "bf16", "fp32"] | None,
        typer.Option(help="The first to try; a network that it would change gets the next."),
    ] = None,
    samples: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", exists=True, help="Radiographs to calibrate and check on."),
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Renames a detector's class.")
    ] = None,
    base: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", exists=True, help="Supplies the other networks."),
    ] = None,
    study: StudyName = "panoramic",
    rollback: Annotated[bool, typer.Option("--rollback", help="Go back one release.")] = False,
) -> None:
    """Convert checkpoints, prove that their answers are unchanged, and install them.

    Every network also takes an ONNX file with a card. Those not given are the bundled ones, or
    for a study that has none, those already in --out.
    """
    if any(each.count("=") != 1 for each in rename or ()):
        raise typer.BadParameter("--rename takes OLD=NEW.")
    with needs_extra("server", "Exporting"):
        from cuspid_deploy.prepare import release_of
        from cuspid_export import export as exporting
        from cuspid_export.repository import current_or_none, roll_back
        from cuspid_export.sources.detect import named_sources, quality_sources

    if rollback:
        typer.echo(f"Release {roll_back(out, study).number} is current again.")
        return
    given = {"yolo": yolo, "rtdetr": rtdetr, "teeth": teeth, "restore": restore}
    order = exporting.Order(
        study,
        target,
        base=release_of(base, study)
        if base or study == "panoramic"
        else current_or_none(out, study),
        sources={name: path for name, path in given.items() if path}
        | quality_sources(quality or ())
        | named_sources(network or (), study),
        precision=precision,
        samples=samples or (),
        renames=dict(each.split("=") for each in rename or ()),
    )
    show_release(exporting.export(order, out), real=bool(samples))


def show_release(release: Release, real: bool) -> None:
    from rich.table import Table

    from cuspid_cli.printing import plain_console

    table = Table("network", "is", "precision", "raw error", "boxes", "drift", "checked", box=None)
    for name, card in release.cards.items():
        if build := release.build(name):
            figures = [build.parity.get(k) for k in ("raw_error", "boxes_compared", "score_drift")]
            cells = ["" if each is None else f"{each:.3g}" for each in figures]
            state = "yes" if build.verified else "unverified"
            table.add_row(name, card.architecture, build.precision, *cells, state)
    console = plain_console()
    console.print(table)
    if not all(build.verified for name in release.cards if (build := release.build(name))):
        console.print(
            "There is no GPU here, so only the graphs were checked, on the CPU. `cuspid serve` "
            "checks each network on its GPU before it first serves."
        )
    if not real:
        console.print("Checked on synthetic images. For stronger proof, add --samples.")
    console.print(
        f"Installed as release {release.number}. Run: cuspid serve --models {release.repository}",
        soft_wrap=True,
    )
