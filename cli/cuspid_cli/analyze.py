"""`cuspid analyze` and `cuspid demo`."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cuspid_cli.shared import AsJson, Models, Server, StudyName, connect
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.extras import needs_extra

if TYPE_CHECKING:
    from cuspid import Client, Failure, Report
    from cuspid.batch import ToDicom
    from cuspid.walk import Input
    from cuspid.wire import Settings

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", file_okay=False, help="Gets a .json and a .png for each input."),
]


def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False)],
    study: StudyName = "panoramic",
    server: Server = None,
    models: Models = None,
    as_json: AsJson = False,
    out: Out = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="S", help="Replaces the thresholds.")
    ] = None,
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Also write DICOM results of DICOM inputs to --out.")
    ] = False,
    in_flight: Annotated[
        int | None,
        typer.Option(min=1, max=64, metavar="N", help="Requests at once: 4, or 1 with --server."),
    ] = None,
) -> None:
    """Analyse files and folders. With --out, a run that was interrupted carries on."""
    if min_score is not None and math.isnan(min_score):
        raise typer.BadParameter("--min-score must be a number from 0 to 1.")
    to_dicom: ToDicom | None = None
    if dicom:
        if out is None:
            raise typer.BadParameter("--dicom needs --out.")
        with needs_extra("station", "Writing DICOM"):
            from cuspid_station.dicom_out.objects import result_files as to_dicom
    many = len(paths) > (2 if study == "periapical" else 1) or paths[0].is_dir()
    settings: Settings = {"study": study, "min_score": min_score, "background": many}
    with ExitStack() as stack:
        results: Iterable[Report | Failure]
        try:
            client = stack.enter_context(connect(server, models, study))
            client.fingerprint(study)
        except CuspidError as error:
            results = _all_failed(_inputs(paths, out, study), error)
        else:
            # Priority passes requests that wait, but shares the cores with those that run.
            in_flight = in_flight or (1 if server else 4)
            analysed = _results(client, paths, out, to_dicom, in_flight, settings)
            results = stack.enter_context(closing(analysed))
        from cuspid_cli.printing import Printer

        with Printer(as_json, _inputs(paths, out, study) if many else None) as printer:
            for result in results:
                printer.show(result)
    if not printer.count:
        raise typer.BadParameter("there are no files to analyse.")
    raise typer.Exit(1 if printer.failed else 0)


def demo(out: Out = None) -> None:
    """Draw a synthetic panoramic and analyse it on the embedded Triton."""
    from cuspid.results import write_whole
    from cuspid.synthetic import synthetic_png

    out = out or Path("cuspid-demo")
    picture = out / "input" / "synthetic-panoramic.png"
    picture.parent.mkdir(parents=True, exist_ok=True)
    write_whole(picture, synthetic_png("panoramic"))
    typer.echo(f"A synthetic drawing, not a patient. Its overlay goes to {out}.\n")
    analyze([picture], out=out)


def _results(
    client: Client,
    paths: list[Path],
    out: Path | None,
    to_dicom: ToDicom | None,
    in_flight: int,
    settings: Settings,
) -> Generator[Report | Failure, None, None]:
    from cuspid.batch import analyze_inputs
    from cuspid.cases import cases
    from cuspid.results import ResultsFolder
    from cuspid.walk import walk

    with closing(ResultsFolder(out)) if out else nullcontext() as folder:
        files = (i for i in walk(paths, out) if i.named or not folder or not folder.holds(i.path))
        inputs = cases(files, settings["study"])
        yield from analyze_inputs(client, inputs, folder, in_flight, to_dicom, **settings)


def _inputs(paths: list[Path], out: Path | None, study: str) -> Iterator[Input]:
    from cuspid.cases import cases
    from cuspid.walk import walk

    yield from cases(walk(paths, out), study)


def _all_failed(inputs: Iterable[Input], error: CuspidError) -> Iterator[Failure]:
    from cuspid import Failure
    from cuspid.inputs import source_of

    return (Failure.of(error, source_of(each.path)) for each in inputs)
