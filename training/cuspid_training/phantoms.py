"""Labelled folders of drawings, to try a study's whole path without any patient's images."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from cuspid.synthetic import synthetic_png
from cuspid_ensemble.errors import InvalidOptions
from cuspid_ensemble.intraoral.phantom import condition_of
from cuspid_ensemble.periapical.phantom import has_lesion
from cuspid_ensemble.report import VIEWS
from cuspid_ensemble.sinus.phantom import teeth_of

MARKER = ".phantoms"
"""A model that is trained on a folder with this file has the evidence `phantom`.

It is hidden, so that it is no input.
"""
_SPLITS = ("train",) * 5 + ("val", "test")

Files = Iterator[tuple[str, bytes]]


def write_phantoms(study: str, out: Path, count: int) -> None:
    if study not in _DRAW:
        raise InvalidOptions(f"Phantom sets are for the studies {', '.join(_DRAW)}.")
    if out.exists() and any(out.iterdir()):
        raise InvalidOptions(f"{out} is not empty. Choose a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).write_text("These are drawings. Figures on them are not clinical accuracy.\n")
    for seed in range(count):
        for name, data in _DRAW[study](seed, _SPLITS[seed % len(_SPLITS)]):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(data)


def _intraoral(seed: int, split: str) -> Files:
    yield f"{split}/{condition_of(seed)}/{seed}.png", synthetic_png("intraoral", seed)


def _periapical(seed: int, split: str) -> Files:
    label = "lesion" if has_lesion(2 * seed) else "no_lesion"
    for each, view in enumerate(VIEWS, start=2 * seed):
        yield f"{split}/{label}/{seed}_{view}.png", synthetic_png("periapical", each)


def _sinus(seed: int, split: str) -> Files:
    boxes = ([*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2])] for box in teeth_of(seed).values())
    lines = "".join("0 {:.4f} {:.4f} {:.4f} {:.4f}\n".format(*box) for box in boxes)
    yield f"images/{split}/{seed}.png", synthetic_png("sinus", seed)
    yield f"labels/{split}/{seed}.txt", lines.encode()
    yield "data.yaml", b"names: [ectopic_tooth]\n"


_DRAW = {"intraoral": _intraoral, "periapical": _periapical, "sinus": _sinus}
