"""The periodic quality audit: grades against the target, and faults."""

from __future__ import annotations

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path

import jinja2

from cuspid.chart import line_chart
from cuspid.results import write_whole
from cuspid_ensemble.panoramic.checks import ADVICE
from cuspid_ensemble.report import NOTICE
from cuspid_station.exposure import VOLUME_STUDY, Exposure
from cuspid_station.spool import Spool

TARGET_PERCENT = 95
FEWEST_GRADED = 100
ALL = "all"
_FAULTS = [(check, fault) for check, faults in ADVICE.items() for fault in faults]


@dataclass
class Tally:
    images: int = 0
    grades: Counter[str] = field(default_factory=Counter)
    assessed: Counter[str] = field(default_factory=Counter)
    """For each check, on how many images it has a verdict."""
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)

    def count(self, exposure: Exposure) -> None:
        """A person's verdict overrules the machine's. A fault never makes a grade."""
        self.images += 1
        self.grades.update(exposure.judgement.grade or "")
        checks = exposure.report.quality if exposure.report else {}
        for name, check in checks.items():
            if (value := exposure.judgement.checks.get(name) or check.value) != "not_assessed":
                self.assessed[name] += 1
                self.faults[name, value] += value != "ok"

    @property
    def percent_a(self) -> float | None:
        """Rounded down, so that a miss never reads as the target."""
        graded = self.grades.total()
        return 1000 * self.grades["A"] // graded / 10 if graded else None

    @property
    def verdict(self) -> str:
        if self.percent_a is None:
            return "not graded"
        return "met" if self.percent_a >= TARGET_PERCENT else "not met"


Tallies = dict[tuple[str, str | None, str | None], Tally]
"""By kind of image, unit and month. None stands for all of them."""


def tally(spool: Spool, first: date, last: date) -> Tallies:
    tallies: Tallies = defaultdict(Tally)
    start, end = datetime.combine(first, time.min), datetime.combine(last, time.max)
    for exposure in spool.between(start.timestamp(), end.timestamp()):
        kind = "CBCT" if exposure.study == VOLUME_STUDY else exposure.study or "other"
        for unit in (None, exposure.unit):
            for month in (None, f"{datetime.fromtimestamp(exposure.received):%Y-%m}"):
                tallies[kind, unit, month].count(exposure)
    return dict(sorted(tallies.items(), key=lambda pair: [each or "" for each in pair[0]]))


def write_audit(tallies: Tallies, first: date, last: date, out: Path) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("audit.html").render(
        tallies=tallies,
        first=first,
        last=last,
        faults=_FAULTS,
        chart=lambda kind: _chart(tallies, kind, first),
        target=TARGET_PERCENT,
        fewest=FEWEST_GRADED,
        notice=NOTICE,
    )
    out.mkdir(parents=True, exist_ok=True)
    write_whole(out / "audit.html", page.encode())
    write_whole(out / "audit.csv", _table(tallies).encode("utf-8-sig"))


def _chart(tallies: Tallies, kind: str, first: date) -> str:
    """Empty unless there are two graded months to join."""
    line = [
        ((int(month[:4]) - first.year) * 12 + int(month[5:]) - first.month, each.percent_a)
        for (its_kind, unit, month), each in tallies.items()
        if its_kind == kind and unit is None and month and each.percent_a is not None
    ]
    if len(line) < 2:
        return ""
    months = -(-line[-1][0] // 5) * 5
    target: list[tuple[int, float]] = [(0, TARGET_PERCENT), (months, TARGET_PERCENT)]
    lines = {"Grade A": line, "Target": target}
    return line_chart(lines, f"Months after {first:%Y-%m}", "% of graded images", (months, 100))


def _table(tallies: Tallies) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(
        [
            *("kind", "unit", "month", "images", "grade_a", "grade_n", "percent_a"),
            f"target_{TARGET_PERCENT}",
            *(f"{check}_assessed" for check in ADVICE),
            *(f"{check}_{fault}" for check, fault in _FAULTS),
        ]
    )
    for (kind, unit, month), each in tallies.items():
        writer.writerow(
            [
                *(kind, as_text(unit or ALL), month or ALL, each.images),
                *(each.grades["A"], each.grades["N"], each.percent_a, each.verdict),
                *(each.assessed[check] for check in ADVICE),
                *(each.faults[fault] for fault in _FAULTS),
            ]
        )
    return text.getvalue()


def as_text(cell: str) -> str:
    """A cell that no spreadsheet runs as a formula, even one that splits at semicolons."""
    cell = "".join(each if each.isprintable() and each != ";" else " " for each in cell)
    return cell if cell[:1].isalnum() else f"'{cell}"
