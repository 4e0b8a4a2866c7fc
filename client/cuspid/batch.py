"""Analysing files and folders, with results written as they come."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Unpack

from cuspid.bounded import bounded_map
from cuspid.client import IN_FLIGHT, Client
from cuspid.inputs import Case, file_bytes, source_of, volume_in
from cuspid.results import ResultsFolder
from cuspid.walk import Input
from cuspid.wire import Settings
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report

ToDicom = Callable[[Case, Report, bytes], dict[str, bytes]]
"""From an input, its report and its overlay to DICOM files, by suffix."""


def analyze_inputs(
    client: Client,
    inputs: Iterable[Input],
    results: ResultsFolder | None,
    in_flight: int = IN_FLIGHT,
    to_dicom: ToDicom | None = None,
    **settings: Unpack[Settings],
) -> Iterator[Report | Failure]:
    """One result for each input, in order. What is already in `results` is not done again."""
    study = settings.get("study", "panoramic")
    if results:
        from cuspid.overlay import draw_overlay

        made_by = f"{client.fingerprint(study)} {settings.get('min_score')}"
        made_by += " dicom" if to_dicom else ""

    def work(item: Input) -> Report | Failure:
        stamp = f"{_version_of(item)} {made_by}" if results else ""
        named = {"source": source_of(item.path)}
        if results and (stored := results.finished(item, stamp)):
            return stored.model_copy(update=named)
        result: Report | Failure
        overlay = dicom = None
        try:
            case = load(item, study)
            result = client.analyze(case, **settings).model_copy(update=named)
            overlay = draw_overlay(case, result) if results else None
            dicom = to_dicom(case, result, overlay) if to_dicom and overlay else None
        except CuspidError as error:
            result, overlay = Failure.of(error, named["source"]), None
        if results:
            results.save(item, stamp, result, overlay, dicom)
        return result

    return bounded_map(work, inputs, in_flight)


def load(item: Input, study: str) -> Case:
    """Read once, so that a report and its overlay are of one file. A volume stays on disk."""
    if volume := volume_in(item.parts or item.path, study):
        return volume
    return tuple(map(file_bytes, item.parts)) or file_bytes(item.path)


def _version_of(item: Input) -> str:
    versions = " ".join(map(_file_version, item.files))
    return hashlib.sha256(versions.encode()).hexdigest() if item.parts else versions


def _file_version(path: Path) -> str:
    with contextlib.suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return "missing"
