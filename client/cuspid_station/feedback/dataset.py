"""The clinic's labels as data sets that `cuspid train` and `cuspid evaluate` read."""

from __future__ import annotations

import csv
import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2

from cuspid_ensemble.errors import InvalidLabels, InvalidOptions
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.panoramic.checks import ADVICE
from cuspid_ensemble.report import IMPACTED, Box, Report
from cuspid_ensemble.study import PANORAMIC
from cuspid_station.exposure import Exposure, Judgement
from cuspid_station.spool import Spool

_VAL_SHARE = 0.2
Labelled = list[tuple[Exposure, Report]]


def export_labels(spool: Spool, out: Path) -> Counter[str]:
    """Write `findings/` and `quality/`. Returns how many images went where, or why not."""
    if out.exists() and any(out.iterdir()):
        raise InvalidOptions(f"{out} is not empty. Choose a new folder.")
    counts: Counter[str] = Counter()
    boxed: Labelled = []
    checked: Labelled = []
    for exposure in spool.between(0, math.inf):
        said, report = exposure.judgement, exposure.report
        if not report or report.study != PANORAMIC.name:
            continue
        if not (said.checks or said.findings or said.settles_findings(report)):
            continue
        if not spool.get(exposure.id):
            counts["left out, expired"] += 1
        elif said.shows_name is None:
            counts["left out, not yet reviewed for names"] += 1
        elif said.shows_name:
            counts["left out, showing a name"] += 1
        else:
            if said.checks:
                checked.append((exposure, report))
            if said.settles_findings(report):
                boxed.append((exposure, report))
            elif said.findings:
                counts["left out of findings, only partly judged"] += 1
    if not boxed and not checked:
        reasons = "".join(f" {count} {reason}." for reason, count in counts.items())
        raise InvalidLabels(f"No image is both labelled and reviewed on the page.{reasons}")
    out.mkdir(0o700, parents=True, exist_ok=True)
    if boxed:
        _write_findings(spool, boxed, out / "findings")
    if checked:
        _write_quality(spool, checked, out / "quality")
    return Counter({"in findings": len(boxed), "in quality": len(checked)}) + counts


def _write_findings(spool: Spool, labelled: Labelled, folder: Path) -> None:
    classes = sorted({IMPACTED, *(f.label for _, report in labelled for f in report.findings)})
    for image, said, report in _write_images(spool, labelled, folder):
        lines = [
            f"{classes.index(label)} {_yolo_box(box, report)}\n"
            for label, box in _true_boxes(said, report)
        ]
        file = folder / "labels" / image.parent.name / f"{image.stem}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(lines))
    settings = f"train: images/train\nval: images/val\nnames: {json.dumps(classes)}\n"
    (folder / "data.yaml").write_text(settings)


def _write_quality(spool: Spool, labelled: Labelled, folder: Path) -> None:
    """A check that nobody touched stays blank: the machine's own verdict is no label."""
    rows = [
        {"image": image.as_posix(), "split": image.parent.name, "grade": said.grade, **said.checks}
        for image, said, _ in _write_images(spool, labelled, folder)
    ]
    with (folder / "labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["image", "split", *ADVICE, "grade"])
        writer.writeheader()
        writer.writerows(rows)


def _write_images(
    spool: Spool, labelled: Labelled, folder: Path
) -> Iterator[tuple[Path, Judgement, Report]]:
    """Pixels alone, under names and in an order that say nothing of who or when."""
    # One patient stays on one side of the split, and neither side is left empty.
    draws = {e.id: int(_scrambled(e.patient_id or e.id), 16) / 16**16 for e, _ in labelled}
    lowest, highest = min(draws.values()), max(draws.values())
    for exposure, report in sorted(labelled, key=lambda pair: _scrambled(pair[0].key)):
        draw = draws[exposure.id]
        split = "val" if draw == lowest or draw < min(_VAL_SHARE, highest) else "train"
        image = Path("images", split, f"{_scrambled(exposure.key)}.png")
        pixels = read_image(spool.image(exposure)).pixels
        if report.patient_right == "image_right":  # A PNG file cannot say that it is mirrored.
            pixels = cv2.flip(pixels, 1)
        (folder / image).parent.mkdir(parents=True, exist_ok=True)
        (folder / image).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        yield image, exposure.judgement, report


def _true_boxes(said: Judgement, report: Report) -> list[tuple[str, Box]]:
    confirmed = [each for index, each in enumerate(report.findings) if said.findings[index]]
    missed = [tooth for tooth in report.teeth if str(tooth.number) in said.missed]
    return [(each.label, each.box) for each in confirmed] + [(IMPACTED, t.box) for t in missed]


def _yolo_box(box: Box, report: Report) -> str:
    x0, y0, x1, y1 = box
    width, height = report.image.width, report.image.height
    x = (x0 + x1) / 2 / width
    x = 1 - x if report.patient_right == "image_right" else x
    return f"{x:.6f} {(y0 + y1) / 2 / height:.6f} {(x1 - x0) / width:.6f} {(y1 - y0) / height:.6f}"


def _scrambled(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
