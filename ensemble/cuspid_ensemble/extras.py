"""Saying which extra to install when an optional library is missing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cuspid_ensemble.errors import CuspidError


class ExtraMissing(CuspidError):
    code = "extra_missing"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExtraMissing(
            f"{purpose} needs {error.name}. In Cuspid's folder, run: pip install '.[{extra}]'"
        ) from None
