"""Running an ONNX network: uint8 canvases in, one float32 array out, batch axis first."""

from __future__ import annotations

import math
import os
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

    threads = manifest.serving.threads or math.ceil(usable_cores() / len(manifest.networks))
    if build and build.precision == "int8" and not has_int8():
        path = release.folder(name) / ONNX_FILE  # Without VNNI, INT8 sums can saturate.
    exact = build is not None and build.precision == "fp32"
    return CpuNetwork(path, exact=exact, threads=threads, cached=True)
