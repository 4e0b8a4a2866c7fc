"""The list of commands, and how a failure ends the program."""

from __future__ import annotations

import logging
import signal
import sys

import typer

from cuspid_cli import analyze, bench, certs, doctor, evaluate, export, serve, station, train
from cuspid_ensemble.errors import CuspidError, InvalidOptions

app = typer.Typer(
    help="Dental X-ray AI that runs inside the clinic. It supports a clinician's decision and is "
    "not a certified medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They print local variables, which here are patient data.
)
for command in (
    *(analyze.demo, analyze.analyze, serve.serve, bench.bench, export.export),
    *(station.station, station.audit, station.dataset, certs.certs, doctor.doctor),
    *(train.train, train.phantoms, evaluate.evaluate, evaluate.tune),
):
    app.command()(command)


def main() -> None:
    for package in (
        "cuspid",
        "cuspid_deploy",
        "cuspid_export",
        "cuspid_station",
        "cuspid_training",
    ):
        logger = logging.getLogger(package)
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="cuspid")
    except (CuspidError, OSError) as error:
        print(f"{getattr(error, 'code', 'file_error')}: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidOptions) else 1)
