"""The intraoral, periapical and sinus studies at their papers' sizes, against eager PyTorch.

    python benchmarks/studies.py WORK [--prepare]

WORK keeps the networks between runs. They are trained for a few steps on phantoms, and are for
timing only. PyTorch gets Cuspid's own preprocessing and report, in this process, with no gRPC.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import psutil
import torch
from pydicom import uid
from torch.fx.experimental.optimization import fuse

from cuspid import Client, Report
from cuspid.bench.load import Load
from cuspid.bench.measure import measure
from cuspid.inputs import Case, files_of
from cuspid.synthetic import synthetic_input
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import Options
from cuspid_ensemble.runtimes import Network, load_network
from cuspid_ensemble.runtimes.cpu import CpuNetwork, cpu_name, usable_cores
from cuspid_ensemble.study import STUDIES, Prepared
from cuspid_export.export import Order, export
from cuspid_export.repository import current_or_none
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.phantoms import write_phantoms
from cuspid_training.recipe import Recipe
from cuspid_training.train import train_network
from timing import median_ms, row, served, times_ms

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import cbct
import saving
from running import COMMAND

_NAMES = ("intraoral", "periapical", "sinus")


def recipe_for(study: str, **changes: str) -> Recipe:
    return Recipe.find(study).changed({"steps": "20", "batch": "4", **changes})


def prepare(work: Path) -> None:
    for study in _NAMES:
        if not current_or_none(work / "models", study):
            write_phantoms(study, work / study, 35)
            recipe = recipe_for(study)
            train_network(recipe, work / study, work / "runs")
            sources = {recipe.network: work / "runs" / recipe.network}
            export(Order(study, "cpu", None, sources), work / "models")
            if study == "intraoral":
                train_network(recipe_for(study, pooling="average"), work / study, work / "average")


def in_pytorch(work: Path, study: str) -> Network:
    job = import_module(f"cuspid_training.{study}.job").StudyJob(recipe_for(study), work / study)
    if study == "periapical":  # The paper's VGG16 has no normalisation to pay for.
        job.network.trunk = fuse(job.network.trunk.eval())
    module = FromPixels(job.network).eval()
    return torch.inference_mode()(lambda pixels: module(torch.from_numpy(pixels)).numpy())


def compare(work: Path, release: Release, client: Client) -> None:
    study, (name,) = STUDIES[release.study], release.cards
    eager = in_pytorch(work, study.name)

    def prepared(case: Case) -> Prepared:
        return study.prepare(files_of(case, study.name), Options(), release)

    def analyze(case: Case) -> Report:
        context, tensors = prepared(case)
        return study.conclude(context, tensors | {name: eager(tensors[name])}, release)

    inputs, sent = inputs_of(study.name), partial(client.analyze, study=study.name)
    batches = [prepared(each)[1][name] for each in inputs["PNG"]]
    trials = {"The network alone": (load_network(release, name), eager, batches)}
    trials |= {kind: (sent, analyze, cases) for kind, cases in inputs.items()}
    for kind, (ours, theirs, cases) in trials.items():
        ours_ms, theirs_ms = median_ms(ours, cases, 10), median_ms(theirs, cases, 3)
        gains = [f"{theirs_ms / ours_ms:.2f}x"]
        if ours is sent:
            busy = measure(Load(client, cases, study.name), 3, concurrency=4)
            gains.append(f"{busy.throughput_per_s * theirs_ms / 1e3:.2f}x")
        row(study.name, kind, release.build(name).precision, ours_ms, theirs_ms, *gains)


def inputs_of(study: str) -> dict[str, list[Case]]:
    """Small PNG files, and where units write larger ones, those too."""
    inputs: dict[str, list[Case]] = {"PNG": [synthetic_input(study, n) for n in range(10)]}
    if study == "intraoral":
        large = (cv2.resize(STUDIES[study].phantom(n), (1562, 1168)) for n in range(5))
        inputs["1562 x 1168 JPEG Lossless DICOM"] = [
            saving.dicom(saving.twelve_bit(each), uid.JPEGLosslessSV1) for each in large
        ]
    if study == "sinus":
        inputs["512 x 512 DICOM"] = cbct.series(large_slices(10))
    return inputs


def large_slices(count: int) -> list[np.ndarray]:
    return [cv2.resize(each, (512, 512)) for each in cbct.slices(count)]


def pooling_cost(work: Path) -> float:
    """CVApool's share of time over average pooling. The two take turns, so both see one machine."""
    networks = [
        CpuNetwork(work / each / "conditions" / "model.onnx") for each in ("runs", "average")
    ]
    pixels = np.zeros((1, 1, 224, 224), np.uint8)
    times = [[times_ms(each, [pixels] * 3)[-1] for each in networks] for _ in range(100)]
    return statistics.median(cva / average for cva, average in times) - 1


def time_volumes(work: Path, address: str) -> None:
    """Through the command, in a process of its own, so that its peak memory is its own."""
    paths = {"1 slice": work / "series" / "IM0", "400 files": work / "series"}
    paths["400 frames"] = work / "whole.dcm"
    if not paths["400 frames"].exists():
        cbct.save(cbct.series(pictures := large_slices(400)), paths["400 files"])
        paths["400 frames"].write_bytes(cbct.multi_frame(pictures))
    for name, path in paths.items():
        start, peak = time.perf_counter(), 0
        call = [*COMMAND, "analyze", path, "--study", "sinus", "--server", address]
        with psutil.Popen(call, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
        if process.returncode:
            raise SystemExit(f"{name} failed.")
        print(f"512 x 512, {name}: {time.perf_counter() - start:.1f} s, {peak / 1e6:.0f} MB")


def main(work: Path) -> None:
    print(f"{cpu_name()}, {usable_cores()} cores")
    print(f"CVApool adds {pooling_cost(work):.1%} to EfficientNet-B2's time")
    row("Study", "Input", "Precision", "ms", "PyTorch ms", "Lower latency", "More throughput")
    for study in _NAMES:
        release = Release.current(work / "models", study)
        with served(release) as client:
            compare(work, release, client)
            if study == "sinus":
                time_volumes(work, client.address)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--prepare", action="store_true")
    arguments = parser.parse_args()
    prepare(arguments.work.resolve())
    if not arguments.prepare:
        main(arguments.work.resolve())
