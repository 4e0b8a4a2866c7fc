"""Cuspid against the stacks that an engineer could assemble, from file bytes to result.

    python benchmarks/speed.py IMAGES WORK [--prepare]

WORK keeps the paper-size networks (about 8 GB) between runs; --prepare only makes them. With a
GPU, the `cuda` target is set against PyTorch in FP16 instead.
"""

from __future__ import annotations

import argparse
import gc
from pathlib import Path

import cv2

from cuspid.bench.load import Load
from cuspid.bench.measure import measure
from cuspid_deploy.prepare import release_of
from cuspid_ensemble.panoramic.checks import ADVICE, DETECTORS
from cuspid_ensemble.release import Release
from cuspid_ensemble.runtimes.cpu import cpu_name, usable_cores
from cuspid_ensemble.runtimes.gpu import gpu_name
from cuspid_export.export import Order, export
from cuspid_export.repository import current_or_none
from timing import median_ms, row, served


def ours(release: Release | None, files: list[bytes], rounds: int) -> tuple[float, float]:
    """Milliseconds for one image alone, and images a second under load."""
    with served(release) as client:
        alone = median_ms(client.analyze, files, rounds)
        busy = measure(Load(client, files, "panoramic"), 6, concurrency=16 if gpu_name() else 4)
    if busy.failed:
        raise SystemExit(f"Requests failed: {busy.errors}")
    return alone, busy.throughput_per_s


def main(images: Path, work: Path, prepare: bool) -> None:
    import peers  # After Cuspid's own imports, which switch telemetry off.

    files = [path.read_bytes() for path in sorted(images.iterdir())]
    paths = peers.write_checkpoints(work / "checkpoints")
    gpu = gpu_name()
    order = Order(
        "panoramic",
        "cuda" if gpu else "cpu",
        release_of(None, "panoramic"),
        paths,
        samples=[images],
    )
    large = current_or_none(work / order.target, "panoramic") or export(order, work / order.target)
    builds = {name: build for name in large.cards if (build := large.build(name))}
    sizes = {n: [large.cards[n].canvas.height, large.cards[n].canvas.width] for n in DETECTORS}
    stacks = {"PyTorch": lambda: peers.in_pytorch(paths, "cuda" if gpu else "cpu")}
    if not gpu:
        vits = [large.folder(name) / builds[name].file for name in ADVICE]
        stacks["Default OpenVINO export"] = lambda: peers.in_openvino(paths)
        stacks["OpenVINO, our sizes and INT8"] = lambda: peers.tuned_openvino(
            paths, images, sizes, vits
        )
    if prepare:
        for make in stacks.values():
            make()(files[0])
        return

    print(gpu or f"{cpu_name()}, {usable_cores()} cores")
    print("Paper-size precisions:", {name: each.precision for name, each in builds.items()})
    results = {"Bundled": ours(None, files, 10), "Paper-size": ours(large, files, 10 if gpu else 1)}
    if gpu:
        jpegs = [cv2.imencode(".jpg", cv2.imread(str(p), 0))[1].tobytes() for p in images.iterdir()]
        print(f"Paper-size on JPEG files: {ours(large, jpegs, 10)[0]:.1f} ms")
    row("Ours", "ms", "images/s", "Against", "ms", "Lower latency", "More throughput")
    for name, make in stacks.items():
        theirs = median_ms(make(), files, 10 if gpu else 1)
        gc.collect()
        for which, (alone, per_s) in results.items():
            if which == "Paper-size" or name == "PyTorch":
                gains = f"{theirs / alone:.2f}x", f"{per_s * theirs / 1e3:.2f}x"
                row(which, alone, per_s, name, theirs, *gains)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--prepare", action="store_true")
    arguments = parser.parse_args()
    main(arguments.images, arguments.work.resolve(), arguments.prepare)
