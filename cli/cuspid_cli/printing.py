"""Showing results in a terminal."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable
from typing import Self

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from cuspid_ensemble.report import NOTICE, Failure, Report


class Printer:
    """Results go to standard output; a progress bar to standard error, if it is a terminal."""

    def __init__(self, as_json: bool, batch: Iterable[object] | None) -> None:
        self.count = self.failed = 0
        self._as_json, self._batch = as_json, batch
        self._progress = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=not (batch and sys.stderr.isatty()),
        )
        self._task = self._progress.add_task("Analysing", total=None)
        self._console = plain_console()

    def __enter__(self) -> Self:
        self._progress.start()
        if not self._progress.disable:  # An archive can take a while to count.
            threading.Thread(target=self._count_inputs, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()
        if self.count and not self._as_json:
            if self._batch:
                self._console.print(f"{self.count - self.failed} analysed, {self.failed} failed.")
            self._console.print(NOTICE, style="dim")

    def show(self, result: Report | Failure) -> None:
        self.count += 1
        self.failed += isinstance(result, Failure)
        self._progress.advance(self._task)
        if self._as_json:
            print(result.model_dump_json(ensure_ascii=True), flush=True)
            return
        name = "".join(each if each.isprintable() else "?" for each in result.source or "")
        self._console.print(name, style="bold", soft_wrap=True)
        if isinstance(result, Failure):
            text = f"  Could not analyse ({result.error.code}): {result.error.message}\n"
            self._console.print(text, style="red", soft_wrap=True)
        else:
            self._console.print(_table(result), "")

    def _count_inputs(self) -> None:
        self._progress.update(self._task, total=sum(1 for _ in self._batch or ()))


def plain_console() -> Console:
    """Names of files and classes are printed as they are, never read as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def _table(report: Report) -> Table:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_row("findings", report.summary)
    for finding in report.findings:
        place = " at {:.0f}, {:.0f} to {:.0f}, {:.0f}".format(*finding.box)
        place *= report.is_located(finding)
        table.add_row("", Text(f"{finding.title} ({finding.score:.2f}){place}", "yellow"))
    for name, answer in report.classifications.items():
        words = (answer.label or "unsure", answer.group)
        said = ", ".join(dict.fromkeys(filter(None, words)))
        table.add_row(name.replace("_", " "), f"{said} ({answer.score:.2f})".replace("_", " "))
    if stack := report.volume:
        spacing = f"{stack.spacing_mm:g} mm apart" if stack.spacing_mm else "of unknown spacing"
        table.add_row("volume", f"{stack.slices} slices {spacing}")
    for note in report.notes:
        table.add_row("note", Text(note.message, "yellow"))
    if report.teeth:
        table.add_row("teeth", f"{len(report.teeth)} numbered")
    for name, check in report.quality.items():
        score = "" if check.score is None else f" ({check.score:.2f})"
        verdict = Text(check.value.replace("_", " ") + score, "red" if check.is_fault else "")
        table.add_row(name.replace("_", " "), verdict.append(f" {check.advice or ''}", "default"))
    if report.has_sides:
        table.add_row("left and right", report.laterality.replace("from_dicom", "from DICOM"))
    table.add_row("evidence", report.evidence)
    return table
