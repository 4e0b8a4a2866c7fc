"""What the benchmarks share."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from cuspid import Client
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.prepare import ready_here, release_of
from cuspid_ensemble.release import Release

Item = TypeVar("Item")


def times_ms(work: Callable[[Item], object], items: Iterable[Item]) -> list[float]:
    times = []
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append((time.perf_counter() - start) * 1e3)
    return times


def median_ms(work: Callable[[Item], object], items: list[Item], rounds: int = 1) -> float:
    """After two calls to warm up."""
    times_ms(work, (items * 2)[:2])
    return statistics.median(times_ms(work, items * rounds))


@contextmanager
def served(release: Release | None = None) -> Iterator[Client]:
    """A client of an embedded server with the release, or with the bundled models."""
    release = ready_here(release or release_of(None, "panoramic"))
    with EmbeddedServer([release]) as server, Client(server.address, timeout_s=300) as client:
        yield client


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print(
        "|",
        " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )
