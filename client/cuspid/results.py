"""A folder of results that can be added to, and resumed after an interruption."""

from __future__ import annotations

import os
import sqlite3
import threading
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cuspid.walk import Input
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report

LEDGER = ".cuspid-results.sqlite"
MAKER = "Cuspid"
_FORMAT = 1
_SUFFIXES = (".json", ".png", ".sr.dcm", ".pr.dcm", ".sc.dcm")
# A PNG text chunk, by which an overlay is known wherever it is copied.
_SIGNATURE = b"tEXtSoftware\0" + MAKER.encode()
_PNG_HEADER_BYTES = 33


class ResultsFolder:
    """Gives each input a name of its own, and remembers what its results were made from.

    `scan.dcm` gets `scan.json` and `scan.png`. Where another input or any other file has that
    name, it gets `scan-` and eight digits made from its path.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._lock = folder.resolve(), threading.Lock()
        self._ledger = sqlite3.connect(
            folder / LEDGER, timeout=60, isolation_level=None, check_same_thread=False
        )
        if self._run("PRAGMA user_version")[0][0] > _FORMAT:
            raise CuspidError(f"{folder} was written by a newer Cuspid. Choose another folder.")
        self._ledger.executescript(
            f"""PRAGMA user_version = {_FORMAT};
            CREATE TABLE IF NOT EXISTS results (
                input BLOB PRIMARY KEY, name BLOB NOT NULL, folded BLOB NOT NULL UNIQUE, stamp TEXT
            )"""
        )

    def close(self) -> None:
        self._ledger.close()

    def holds(self, path: Path) -> bool:
        """Whether the file is one of the results, and so no input."""
        path = path.resolve()
        suffix = next(filter(path.name.endswith, _SUFFIXES), None)
        if not suffix or not path.is_relative_to(self._folder):
            return False
        name = os.fsencode(str(path.relative_to(self._folder)).removesuffix(suffix))
        return bool(self._run("SELECT 1 FROM results WHERE folded = ?", name.lower()))

    def finished(self, item: Input, stamp: str) -> Report | None:
        """The stored report, if it was made from the same file, models and options."""
        query = "SELECT name FROM results WHERE input = ? AND stamp = ?"
        for (name,) in self._run(query, _key(item), stamp):
            report, overlay, *_ = self._files(name)
            try:
                if overlay.stat().st_size:
                    return Report.model_validate_json(report.read_bytes())
            except (OSError, ValidationError):
                pass
        return None

    def save(
        self,
        item: Input,
        stamp: str,
        result: Report | Failure,
        png: bytes | None,
        dicom: Mapping[str, bytes] | None = None,
    ) -> None:
        """`dicom` holds the result's DICOM files, by suffix."""
        report, *others = self._files(self._name_for(item))
        contents = {".png": png and _signed(png), **(dicom or {})}
        report.parent.mkdir(parents=True, exist_ok=True)
        self._run("UPDATE results SET stamp = NULL WHERE input = ?", _key(item))
        for suffix, path in zip(_SUFFIXES[1:], others, strict=True):
            if data := contents.get(suffix):
                write_whole(path, data)
            else:
                path.unlink(missing_ok=True)  # An earlier result must not stand beside this one.
        write_whole(report, result.model_dump_json(indent=2).encode() + b"\n")
        self._run("UPDATE results SET stamp = ? WHERE input = ?", stamp, _key(item))

    def _name_for(self, item: Input) -> bytes:
        stem = os.fsencode(item.name.parent / item.name.stem[:120])
        name = stem
        while not (known := self._run("SELECT name FROM results WHERE input = ?", _key(item))):
            if not any(map(os.path.lexists, self._files(name))):
                claim = "INSERT OR IGNORE INTO results VALUES (?, ?, ?, NULL)"
                self._run(claim, _key(item), name, name.lower())
            name = b"%s-%08x" % (stem, zlib.crc32(name + _key(item)))
        return bytes(known[0][0])

    def _files(self, name: bytes) -> list[Path]:
        return [self._folder / f"{os.fsdecode(name)}{suffix}" for suffix in _SUFFIXES]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._ledger.execute(statement, values).fetchall()


def write_whole(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part, even after a power cut."""
    partial = path.with_name(f".{path.name}.{threading.get_native_id()}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_overlay(data: bytes) -> bool:
    return data.startswith(_SIGNATURE, _PNG_HEADER_BYTES + 4)


def _signed(png: bytes) -> bytes:
    chunk = (len(_SIGNATURE) - 4).to_bytes(4) + _SIGNATURE + zlib.crc32(_SIGNATURE).to_bytes(4)
    return png[:_PNG_HEADER_BYTES] + chunk + png[_PNG_HEADER_BYTES:]


def _key(item: Input) -> bytes:
    return os.fsencode(os.path.abspath(item.path))
