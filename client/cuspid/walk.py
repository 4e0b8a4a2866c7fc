"""Finding the inputs in files and folders, without waiting for the whole list."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_CLUTTER = {"thumbs.db", "desktop.ini", "dicomdir", "__macosx"}


@dataclass(frozen=True)
class Input:
    path: Path
    name: Path
    """Its place below the folder that was named, which its results keep."""
    parts: tuple[Path, ...] = ()
    """The files of a pair or a series, which `path` then stands for."""
    named: bool = False
    """Whether the user gave this very file, and not its folder."""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.parts or (self.path,)


def walk(paths: Iterable[Path], skip: Path | None = None) -> Iterator[Input]:
    """Every file, in name order, except hidden ones, clutter and the folder `skip`."""
    for path in paths:
        if path.is_dir():
            for file in _files(path, frozenset([skip.resolve()] if skip else [])):
                yield Input(file, file.relative_to(path) if file != path else Path(path.name))
        else:
            yield Input(path, Path(path.name), named=True)


def _files(folder: Path, closed: frozenset[Path]) -> Iterator[Path]:
    """`closed` holds the folders not to enter, among them those above, where a link could lead."""
    closed |= {folder.resolve()}
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        yield folder  # It then fails as an input does, and is not passed over in silence.
        return
    for name in names:
        path = folder / name
        if name.startswith(".") or name.lower() in _CLUTTER:
            continue
        if not os.path.isdir(path):
            yield path
        elif path.resolve() not in closed:
            yield from _files(path, closed)
