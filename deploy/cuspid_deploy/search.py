"""Finding the instance counts, threads and batch delay that suit this machine."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cuspid import Client
from cuspid.bench.load import Load
from cuspid.bench.measure import measure
from cuspid.inputs import Case
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.prepare import ready_here
from cuspid_ensemble.errors import InvalidOptions
from cuspid_ensemble.release import Release, Serving
from cuspid_ensemble.runtimes.cpu import usable_cores
from cuspid_export.repository import with_settings

log = logging.getLogger(__name__)

_WORTHWHILE = 1.05  # Smaller gains are within the noise of a short run.


def search_serving(release: Release, files: Sequence[Case], duration_s: float) -> Serving:
    """One setting at a time, each on a fresh server, for throughput over single-image latency."""
    release, cores = ready_here(release), usable_cores()
    counts = [count for count in (1, 2, 4, 8, 16) if count <= cores]
    choices: dict[str, Sequence[int]] = {
        "threads": [] if release.manifest.target in ("cuda", "tensorrt") else counts,
        "preprocess_instances": counts[:4],
        "network_instances": counts[:2],
        "batch_delay_us": [0, 2000],
    }
    best = release.manifest.serving
    best_merit = _merit(release, best, files, duration_s, 2 * cores)
    if not best_merit:
        raise InvalidOptions("The search needs images that are all analysed without an error.")
    for name, values in choices.items():
        for value in [each for each in values if each != getattr(best, name)]:
            candidate = best.model_copy(update={name: value})
            merit = _merit(release, candidate, files, duration_s, 2 * cores)
            if merit > best_merit * _WORTHWHILE:
                best, best_merit = candidate, merit
    return best


def _merit(
    release: Release, serving: Serving, files: Sequence[Case], duration_s: float, concurrency: int
) -> float:
    with tempfile.TemporaryDirectory(prefix="cuspid-search-") as scratch:
        trial = with_settings(release, Path(scratch), serving=serving)
        with EmbeddedServer([trial]) as server, Client(server.address) as client:
            load = Load(client, files, release.study)
            load.closed_loop(concurrency, 0)
            alone, busy = (measure(load, duration_s / 2, concurrency=n) for n in (1, concurrency))
    latency_ms = alone.latency_ms["p50"]
    log.info("%s: %s ms alone, %s images a second", serving, latency_ms, busy.throughput_per_s)
    return (
        0 if alone.failed or busy.failed or not latency_ms else busy.throughput_per_s / latency_ms
    )
