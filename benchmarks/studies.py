"""The intraoral, periapical and sinus studies at their papers' sizes, against eager PyTorch.

    python benchmarks/studies.py WORK [--prepare]

WORK keeps the networks between runs. They are trained for a few steps on phantoms, and are for
timing only. PyTorch gets Cuspid's own preprocessing and report, in this process, with no gRPC.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable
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
        gain = f"{theirs_ms / ours_ms:.2f}x"
        row(study.name, kind, release.build(name).precision, ours_ms, theirs_ms, gain)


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


def time_volume(work: Path, analyze: Callable[..., object]) -> None:
    folder, whole = work / "series", work / "whole.dcm"
    if not whole.exists():
        cbct.save(cbct.series(pictures := large_slices(400)), folder)
        whole.write_bytes(cbct.multi_frame(pictures))
        del pictures
    for name, path in (("400 files", folder), ("one multi-frame file", whole)):
        before, start = psutil.Process().memory_info().rss, time.perf_counter()
        analyze(path, study="sinus")
        grown_mb = (psutil.Process().memory_info().rss - before) / 1e6
        took_s = time.perf_counter() - start
        print(
            f"400 x 512 x 512 as {name}: {took_s:.1f} s, and the client grew by {grown_mb:.0f} MB"
        )


def main(work: Path) -> None:
    print(f"{cpu_name()}, {usable_cores()} cores")
    print(f"CVApool adds {pooling_cost(work):.1%} to EfficientNet-B2's time")
    row("Study", "Input", "Precision", "Cuspid ms", "PyTorch ms", "Faster")
    for study in _NAMES:
        release = Release.current(work / "models", study)
        with served(release) as client:
            compare(work, release, client)
            if study == "sinus":
                time_volume(work, client.analyze)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--prepare", action="store_true")
    arguments = parser.parse_args()
    prepare(arguments.work.resolve())
    if not arguments.prepare:
        main(arguments.work.resolve())
