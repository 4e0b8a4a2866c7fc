"""Damaged images, cards and labels, to find one that is neither read nor refused in plain words.

    python benchmarks/fuzz.py OUT [--seconds 60] [--seed 0] [--only READER]

OUT keeps one input for each fault. If a reader crashes or hangs, its input is left in OUT/work.
"""

from __future__ import annotations

import argparse
import faulthandler
import json
import random
import re
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cuspid_ensemble.cards import CARD_FILE, Card
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.release import Manifest, Release, bundled_repository
from cuspid_ensemble.study import PANORAMIC
from cuspid_training.box_labels import Labelled, read_yolo
from cuspid_training.case_labels import read_cases
from cuspid_training.class_labels import read_classes
from cuspid_training.coco_labels import read_coco
from timing import row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from labelling import yolo_folder
from saving import FORMS

HANG_S = 20
WORDS = [
    *b"0 -1 -9999 1e999 -1e999 1e-320 nan .inf null true".split(),
    *b'[] {} [[]] "" ~ .. / *a &a ! , ; \\ "'.split(),
    *(b"9" * 30, b"9" * 400, b"9" * 5000, b"a" * 5000, b"[" * 5000, b"\\u0000", b"\\ud800"),
    *(b"\0", b"\n", b"\r", b"\xff", "\N{ARABIC-INDIC DIGIT ONE}".encode()),
]
NUMBERS = [b"\0\0", b"\1\0", b"\0\1", b"\xff\xff", b"\xff\x7f", b"\xff\xff\xff\x7f", bytes(4)]

Reader = tuple[Path, list[bytes], Callable[[Path], object]]
"""The file that it reads, sound contents of that file, and the reading."""


def damage(data: bytes, chance: random.Random, text: bool) -> bytes:
    for _ in range(chance.choice((1, 1, 2, 4))):
        # Half of the damage goes to the start, where a file describes itself.
        start = end = chance.randint(0, min(len(data), chance.choice((1200, len(data)))))
        kind, new = chance.random(), b""
        if text and kind < 0.8 and (tokens := list(re.finditer(rb"[\w./-]+", data))):
            (start, end), new = chance.choice(tokens).span(), chance.choice(WORDS)
        elif kind < 0.85:
            new = chance.choice([chance.randbytes(1), chance.choice(NUMBERS)])
            end += len(new)
        elif kind < 0.92:
            new = data[chance.randint(0, start) : start][:200]
        else:
            end += chance.choice((1, 8, len(data)))
        data = data[:start] + new + data[end:]
    return data


def readers(work: Path) -> dict[str, Reader]:
    def image(path: Path) -> None:
        pixels = read_image(path.read_bytes()).pixels
        assert pixels.ndim == 2 and pixels.size and pixels.dtype == np.uint8

    def inside(labelled: list[Labelled]) -> None:
        assert all((abs(o - 0.5) < 2).all() for each in labelled for o in each.outlines)

    def yolo(name: str) -> Reader:
        file = (folder := yolo_folder(work / Path(name).stem)) / name
        (folder / "data.yaml").write_text("val: images\nnames: [caries, Impacted Tooth]\n")

        def read(_: Path) -> None:
            # It searches the folder that data.yaml names, which must stay one of ours.
            if not re.search(rb"[/\\]|\.\.|!", (folder / "data.yaml").read_bytes()):
                inside(read_yolo(folder, "val"))

        return file, [file.read_bytes()], read

    release, small = (
        Release.current(bundled_repository(), "panoramic"),
        PANORAMIC.phantom()[::8, ::8],
    )
    cards = [(release.folder(name) / CARD_FILE).read_bytes() for name in release.cards]
    coco = {
        "images": [{"id": 1, "file_name": "image", "width": 800, "height": 400}],
        "categories": [{"id": 1, "name": "impacted"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40]}],
    }
    table, heads = b"image,split,coverage\nimage,val,1\n", {"coverage": ("ok", "incomplete")}
    labels = b"image,label,split,patient\nimage,caries,val,7\n"
    (work / "image").touch()
    return {
        "image": (work / "image", [save(small.copy()) for save in FORMS.values()], image),
        "card": (work / "card", cards, lambda path: Card.load(path).output.shape),
        "release": (work / "release", [release.manifest_file.read_bytes()], Manifest.load),
        "data.yaml": yolo("data.yaml"),
        "yolo": yolo("labels/val/0.txt"),
        "coco": (work / "coco", [json.dumps(coco).encode()], lambda path: inside(read_coco(path))),
        "cases": (work / "cases", [labels], lambda path: read_cases(path, "intraoral")),
        "csv": (work / "csv", [table], lambda path: read_classes(path, work, heads)),
    }


def fuzz(name: str, reader: Reader, out: Path, seconds: float, seed: int) -> int:
    (file, sound, read), chance = reader, random.Random(seed)
    faults, tried, refused, end = set(), 0, 0, time.monotonic() + seconds
    while time.monotonic() < end:
        file.write_bytes(damage(chance.choice(sound), chance, text=name != "image"))
        faulthandler.dump_traceback_later(HANG_S, exit=True)
        tried += 1
        try:
            read(file)
        except CuspidError:
            refused += 1
        except Exception as error:
            ours = [f for f in traceback.extract_tb(error.__traceback__) if "cuspid_" in f.filename]
            place = f"{Path(ours[-1].filename).stem}-{ours[-1].lineno}" if ours else "result"
            faults.add(fault := f"{name}-{type(error).__name__}-{place}")
            shutil.copy(file, out / fault)
    faulthandler.cancel_dump_traceback_later()
    row(name, tried, refused, ", ".join(sorted(faults)) or "none")
    return len(faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="A new folder.")
    parser.add_argument("--seconds", type=float, default=60, help="For each reader.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", metavar="READER")
    given = parser.parse_args()
    (work := given.out / "work").mkdir(parents=True)
    faulthandler.enable()
    row("Reader", "Inputs", "Refused", "Faults")
    chosen = [item for item in readers(work).items() if given.only in (None, item[0])]
    sys.exit(sum(fuzz(*item, given.out, given.seconds, given.seed) for item in chosen) > 0)


if __name__ == "__main__":
    main()
