"""Analysing files and folders, with results written as they come."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Unpack

from cuspid.bounded import bounded_map
from cuspid.client import IN_FLIGHT, Client
from cuspid.inputs import file_bytes, source_of
from cuspid.results import ResultsFolder
from cuspid.walk import Input
from cuspid.wire import Settings
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report

ToDicom = Callable[[bytes, Report, bytes], dict[str, bytes]]
"""From an image, its report and its overlay to DICOM files, by suffix."""


def analyze_into(
    client: Client,
    inputs: Iterable[Input],
    results: ResultsFolder,
    in_flight: int = IN_FLIGHT,
    to_dicom: ToDicom | None = None,
    **settings: Unpack[Settings],
) -> Iterator[Report | Failure]:
    """One result for each input, in order. What is already in `results` is not done again."""
    from cuspid.overlay import draw_overlay

    models = client.fingerprint(settings.get("study", "panoramic"))

    def work(item: Input) -> Report | Failure:
        stamp = f"{_version_of(item.path)} {models} {settings.get('min_score')}"
        stamp += " dicom" if to_dicom else ""
        named = {"source": source_of(item.path)}
        if stored := results.finished(item, stamp):
            return stored.model_copy(update=named)
        result: Report | Failure
        try:
            data = file_bytes(item.path)
            result = client.analyze(data, **settings).model_copy(update=named)
            overlay = draw_overlay(data, result)
            dicom = to_dicom(data, result, overlay) if to_dicom else None
        except CuspidError as error:
            result, overlay, dicom = Failure.of(error, named["source"]), None, None
        results.save(item, stamp, result, overlay, dicom)
        return result

    return bounded_map(work, inputs, in_flight)


def _version_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return "missing"
