"""`cuspid evaluate` and `cuspid tune`."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from cuspid_cli.shared import AsJson, Models, Server, StudyName, connect
from cuspid_ensemble.extras import needs_extra

Labels = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...", exists=True, help="YOLO or class folders, COCO or CSV files."
    ),
]
Split = Annotated[str, typer.Option(help="Of a folder or CSV file: val, test, train or all.")]
Images = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, help="Where a COCO or CSV file's images are."),
]


def evaluate(
    paths: Labels,
    study: StudyName = "panoramic",
    split: Split = "val",
    images: Images = None,
    server: Server = None,
    models: Models = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, help="Other models, to compare by Bowker's test."),
    ] = None,
    as_json: AsJson = False,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False)] = Path("cuspid-evaluation"),
) -> None:
    """Measure accuracy on labelled images. Writes evaluation.json and evaluation.html."""
    if against and study == "panoramic":
        raise typer.BadParameter("--against is for the studies that give one answer an image.")
    with needs_extra("train", "Evaluation"):
        from cuspid_training.evaluation.page import render

        folder = "evaluation" if study == "panoramic" else study
        scoring = import_module(f"cuspid_training.{folder}.evaluate")

    labels = scoring.read(paths, split, images)
    out.mkdir(parents=True, exist_ok=True)
    with connect(server, models, study) as client:
        client.fingerprint(study)
        evaluation = scoring.evaluate(client, labels)
    if against:
        with connect(None, against, study) as client:
            evaluation.compare(scoring.evaluate(client, labels))
    (out / "evaluation.json").write_text(evaluation.model_dump_json(indent=2), "utf-8")
    (out / "evaluation.html").write_text(render(evaluation), "utf-8")
    if as_json:
        typer.echo(evaluation.model_dump_json(ensure_ascii=True))
        return
    for name, section in evaluation.sections.items():
        positives = "" if section.positives is None else f", {section.positives} positives"
        typer.echo(f"{name}: {section.images} images{positives}")
        for key, figure in section.figures.items():
            typer.echo(f"  {key:25}{figure}")
    if evaluation.caveat:
        typer.echo(evaluation.caveat)
    typer.echo(
        f"{len(evaluation.failed)} of {evaluation.images} images could not be analysed and "
        f"{evaluation.withheld} had findings withheld. See {out / 'evaluation.html'}"
    )


def tune(
    paths: Labels,
    split: Split = "val",
    images: Images = None,
    models: Models = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Where to install; else in --models."),
    ] = None,
) -> None:
    """Search for the best fusion settings and threshold, and install them if the gain is real."""
    if not (destination := out or models):
        raise typer.BadParameter("give --models to tune a repository, or --out for a new one.")
    with needs_extra("train", "Tuning"):
        from cuspid_deploy.prepare import release_of
        from cuspid_ensemble.study import PANORAMIC
        from cuspid_export.repository import with_settings
        from cuspid_training.evaluation.sets import Sets
        from cuspid_training.evaluation.tune import FOLDS, Tuner, gather_cases

    release, sets = release_of(models, PANORAMIC.name), Sets.read(paths, split, images)
    with connect(None, models, PANORAMIC.name) as client:
        cases = gather_cases(client, sets.boxed)
    current = release.manifest.fusion
    result = Tuner(PANORAMIC.fused_classes(release.cards), current).tune(cases)
    typer.echo(f"{len(cases)} images     now  tuned, on {FOLDS} held-out folds")
    typer.echo(f"AP50         {result.ap50_before:.3f}  {result.ap50_held_out:.3f}")
    typer.echo(f"F1           {result.f1_before:.3f}  {result.f1_held_out:.3f}")
    if result.settings == current:
        typer.echo("Tuning gains nothing on images that it has not seen, so the settings stay.")
    if result.settings != current or out:
        installed = with_settings(release, destination, fusion=result.settings)
        typer.echo(f"Release {installed.number} in {destination} has {result.settings}")
