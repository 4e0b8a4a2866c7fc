"""`cuspid bench`."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cuspid_cli.shared import AsJson, Models, Server, StudyName, connect
from cuspid_ensemble.extras import needs_extra

if TYPE_CHECKING:
    from cuspid.bench.measure import Benchmark
    from cuspid.inputs import Case

_MOST_FILES = 64


def bench(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", exists=True, help="Without any, synthetic images."),
    ] = None,
    study: StudyName = "panoramic",
    server: Server = None,
    models: Models = None,
    as_json: AsJson = False,
    concurrency: Annotated[
        list[int] | None,
        typer.Option(min=1, max=256, metavar="N", help="May be repeated. Default: 1, 2, 4 and 8."),
    ] = None,
    rate: Annotated[
        list[float] | None,
        typer.Option(
            min=0.01, max=5000, metavar="PER_S", help="A fixed arrival rate; may be repeated."
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="For each run.")] = 4,
    search: Annotated[
        bool,
        typer.Option("--search", help="First find the best settings and install them in --models."),
    ] = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Gets bench.json and bench.svg.")
    ] = Path("cuspid-bench"),
) -> None:
    """Measure latency and throughput, and where the time goes."""
    from cuspid.batch import load as load_input
    from cuspid.bench.load import Load
    from cuspid.bench.measure import Benchmark, measure
    from cuspid.bench.memory import local_server
    from cuspid.cases import cases
    from cuspid.synthetic import synthetic_input
    from cuspid.walk import walk

    if search and (server or not models):
        raise typer.BadParameter("--search needs --models, and no --server.")
    inputs = itertools.islice(cases(walk(paths or ()), study), _MOST_FILES)
    files = [load_input(each, study) for each in inputs]
    if paths and not files:
        raise typer.BadParameter("there are no files to send.")
    out.mkdir(parents=True, exist_ok=True)
    if search and models:
        _search(models, study, files or [synthetic_input(study)], seconds)

    with connect(server, models, study) as client:
        client.fingerprint(study)
        files = files or [synthetic_input(study, seed) for seed in range(3)]
        load, process = Load(client, files, study), local_server(client.address)
        load.closed_loop(2, min(seconds, 0.5))
        levels = concurrency or ([] if rate else [1, 2, 4, 8])
        runs = [measure(load, seconds, concurrency=each, server=process) for each in levels]
        runs += [measure(load, seconds, rate_per_s=each, server=process) for each in rate or ()]
    result = Benchmark(study=study, images=len(files), synthetic=not paths, runs=runs)
    (out / "bench.json").write_text(result.model_dump_json(indent=2), "utf-8")
    (out / "bench.svg").write_text(result.plot(), "utf-8")
    if as_json:
        typer.echo(result.model_dump_json())
    else:
        _show(result, out)
    raise typer.Exit(1 if any(each.failed for each in runs) else 0)


def _search(models: Path, study: str, files: list[Case], seconds: float) -> None:
    with needs_extra("server", "The search"):
        from cuspid_deploy.prepare import release_of
        from cuspid_deploy.search import search_serving
        from cuspid_export.repository import with_settings

    release = release_of(models, study)
    if (best := search_serving(release, files, seconds)) == release.manifest.serving:
        typer.echo("No other settings were clearly faster.", err=True)
    else:
        typer.echo(
            f"Release {with_settings(release, models, serving=best).number} has {best}", err=True
        )


def _show(result: Benchmark, out: Path) -> None:
    from rich.table import Column, Table

    from cuspid_cli.printing import plain_console

    def table(first: str, *others: str) -> Table:
        return Table(first, *(Column(each, justify="right") for each in others), box=None)

    def cell(value: float | None, unknown: str = "-") -> str:
        return unknown if value is None else f"{value:.1f}"

    loads = [
        f"{r.concurrency} at once" if r.concurrency else f"{r.rate_per_s:g}/s" for r in result.runs
    ]
    overall = table("load", "sent", "failed", "images/s", "p50 ms", "p95 ms", "p99 ms", "peak MB")
    for name, run in zip(loads, result.runs, strict=True):
        latencies = [cell(each, "failed") for each in run.latency_ms.values()]
        counts = str(run.requests), str(run.failed), cell(run.throughput_per_s)
        overall.add_row(name, *counts, *latencies, str(run.peak_memory_mb or "-"))
    steps = table("ms: queue + run (batch)", *loads)
    for name in dict.fromkeys(step for run in result.runs for step in run.steps):
        times = (run.steps.get(name) for run in result.runs)
        cells = [
            f"{t.queue_ms:.0f}+{t.compute_ms:.1f} ({t.batch_size:.1f})" if t else "-" for t in times
        ]
        steps.add_row(name, *cells)
    steps.add_row("transport", *(cell(run.transport_ms) for run in result.runs))

    console = plain_console()
    console.print(overall, "", steps, "")
    for name, run in zip(loads, result.runs, strict=True):
        for code, count in run.errors.items():
            console.print(f"{name}: {count} failed with {code}", style="red")
    kind = "synthetic" if result.synthetic else "given"
    console.print(f"On {result.images} {kind} images. Wrote bench.json and bench.svg in {out}.")
