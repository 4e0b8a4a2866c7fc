"""Running an ONNX network: uint8 canvases in, one float32 array out, batch axis first."""

from __future__ import annotations

import math
import os
import statistics
from collections.abc import Callable
from pathlib import Path

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import ONNX_FILE
from cuspid_ensemble.offline import silence_telemetry
from cuspid_ensemble.release import Release

silence_telemetry()

Network = Callable[[Array], Array]


def cache_folder() -> Path:
    """Where things derived for this machine are kept. It is safe to delete."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base) / "cuspid"


def load_network(release: Release, name: str) -> Network:
    build, manifest = release.build(name), release.manifest
    path = release.folder(name) / (build.file if build else ONNX_FILE)
    if manifest.target == "cuda":
        from cuspid_ensemble.runtimes.cuda import CudaNetwork

        return CudaNetwork(path, release.cards[name])

    from cuspid_ensemble.runtimes.cpu import CpuNetwork, has_int8, usable_cores

    threads = manifest.serving.threads or _threads_for(release, name, usable_cores())
    if build and build.precision == "int8" and not has_int8():
        path = release.folder(name) / ONNX_FILE  # Without VNNI, INT8 sums can saturate.
    exact = build is not None and build.precision == "fp32"
    return CpuNetwork(path, exact=exact, threads=threads, cached=True)


def _threads_for(release: Release, name: str, cores: int) -> int:
    """An even share of the cores, scaled by the network's work, so that branches end together."""
    work = {
        each: (release.folder(each) / ONNX_FILE).stat().st_size
        / (2 if card.precision == "fp16" else 4)
        * (card.canvas.width * card.canvas.height)
        for each, card in release.cards.items()
    }
    share = math.ceil(cores / len(work)) * work[name] / statistics.median(work.values())
    return min(cores, max(1, round(share)))
