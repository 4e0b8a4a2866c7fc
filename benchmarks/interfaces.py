"""Each way of calling Cuspid, on small and large inputs.

python benchmarks/interfaces.py IMAGES [overhead formats commands priority memory]
"""

from __future__ import annotations

import asyncio
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import psutil
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from cuspid import AsyncClient, Client
from cuspid.bench.load import Load
from cuspid.bench.measure import measure
from cuspid.bench.memory import local_server, memory_mb
from cuspid.overlay import draw_overlay
from cuspid_deploy.prepare import release_of
from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.report import Options
from cuspid_ensemble.runtimes.cpu import CpuNetwork
from cuspid_ensemble.study import PANORAMIC
from timing import median_ms, row, served, times_ms

CUSPID = [sys.executable, "-m", "cuspid_cli"]


def overhead(client: Client, paths: list[Path]) -> None:
    release, files = release_of(None, "panoramic"), [path.read_bytes() for path in paths]
    networks = {name: CpuNetwork(release.folder(name) / "model.onnx") for name in release.cards}
    prepare, conclude = PANORAMIC.prepare, PANORAMIC.conclude

    def bare(data: bytes) -> str:
        context, inputs = prepare([data], Options(), release)
        outputs = {name: network(inputs[name]) for name, network in networks.items()}
        return conclude(context, outputs, release).model_dump_json()

    rounds = [[median_ms(work, files) for work in (bare, client.analyze)] for _ in range(7)]
    alone, through = np.median(rounds, axis=0)
    row("Our steps run bare, each on all cores", alone)
    row("The same through Triton and gRPC", through, f"{through / alone - 1:+.0%}")


def formats(client: Client, paths: list[Path]) -> None:
    pictures = [cv2.imread(str(path), 0) for path in paths[:4]]
    savers: dict[str, Callable[[Grey], bytes]] = {
        "PNG as Pillow saves it": _pillow_png,
        "JPEG": lambda g: _encoded(".jpg", g),
        "16-bit PNG": lambda g: _encoded(".png", _twelve_bit(g)),
        "DICOM, 16-bit": lambda g: _dicom(g, uid.ExplicitVRLittleEndian),
        "DICOM, RLE": lambda g: _dicom(g, uid.RLELossless),
        "DICOM, JPEG Lossless": lambda g: _dicom(g, uid.JPEGLosslessSV1),
        "DICOM, JPEG-LS": lambda g: _dicom(g, uid.JPEGLSLossless),
        "DICOM, JPEG 2000": lambda g: _dicom(g, uid.JPEG2000Lossless),
        "JPEG, 640 wide": lambda g: _encoded(".jpg", cv2.resize(g, (640, 312))),
        "PNG, 10 times the pixels": lambda g: _encoded(
            ".png", cv2.resize(g, None, fx=3.17, fy=3.17)
        ),
    }
    row("Input", "MB", "Report, ms", "Overlay, ms")
    for name, save in savers.items():
        files = [save(each) for each in pictures]
        report = client.analyze(files[0])
        drawing = median_ms(lambda data, report=report: draw_overlay(data, report), files[:1], 2)
        row(name, len(files[0]) / 1e6, median_ms(client.analyze, files, 2), drawing)
    row("NumPy array", pictures[0].nbytes / 1e6, median_ms(client.analyze, pictures, 5), "")
    with asyncio.Runner() as runner:
        waiting = AsyncClient(client.address)
        row("Client, by path", "", median_ms(client.analyze, paths, 3), "")
        row(
            "AsyncClient, by path",
            "",
            median_ms(lambda p: runner.run(waiting.analyze(p)), paths, 3),
            "",
        )
        runner.run(waiting.close())


def commands(client: Client, paths: list[Path]) -> None:
    def run(arguments: list[str]) -> None:
        subprocess.run([*CUSPID, *arguments], check=True, stdout=subprocess.DEVNULL)

    one = ["analyze", str(paths[0])]
    row("cuspid --help, ms", median_ms(run, [["--help"]], 9))
    row("cuspid analyze --server, ms", median_ms(run, [[*one, "--server", client.address]], 5))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        first, *later = times_ms(run, [one] * 4)
        del os.environ["XDG_CACHE_HOME"]
    row("Cold cuspid analyze, first ever, ms", first)
    row("Cold cuspid analyze, ms", float(np.median(later)))


def priority(client: Client, paths: list[Path]) -> None:
    """A chairside request every 0.2 s, without and then with an archive of 100,000 files."""
    load = Load(client, [path.read_bytes() for path in paths], "panoramic")
    idle = measure(load, 15, rate_per_s=5).latency_ms["p95"] or np.inf
    row("Chairside p95, idle, ms", idle)
    with tempfile.TemporaryDirectory() as scratch:
        (archive := Path(scratch, "archive")).mkdir()
        for number in range(100_000):
            (archive / f"{number}.png").symlink_to(paths[number % len(paths)].resolve())
        for extra in ([], ["--out", f"{scratch}/out"]):
            call = [*CUSPID, "analyze", str(archive), "--json", "--server", client.address, *extra]
            with (log := Path(scratch, "lines")).open("w") as lines:
                batch, start = subprocess.Popen(call, stdout=lines), time.perf_counter()
            while not log.stat().st_size and batch.poll() is None:
                time.sleep(0.01)
            waited_ms, start = (time.perf_counter() - start) * 1e3, time.perf_counter()
            time.sleep(5)
            per_s = len(log.read_text().splitlines()) / (time.perf_counter() - start)
            before = memory_mb(psutil.Process(batch.pid))
            busy = measure(load, 15, rate_per_s=5).latency_ms["p95"] or np.inf
            memory = f"client {before} to {memory_mb(psutil.Process(batch.pid))} MB"
            batch.terminate()
            batch.wait()
            row(
                f"Archive {extra[:1]}: first result, ms", waited_ms, f"{per_s:.1f} images/s", memory
            )
            row("Chairside p95 meanwhile, ms", busy, f"{busy / idle:.2f}x")


def memory(client: Client, paths: list[Path]) -> None:
    server, files = local_server(client.address), [path.read_bytes() for path in paths]
    done = 0
    for count in (500, 4500, 5000):
        images = (files[number % len(files)] for number in range(count))
        failed = sum(hasattr(each, "error") for each in client.analyze_many(images))
        done += count
        family = (server, *server.children(recursive=True)) if server else ()
        resident = round(sum(each.memory_info().rss for each in family) / 1e6)
        row(
            f"After {done} requests",
            f"{memory_mb(server)} MB",
            f"{resident} MB resident",
            f"{failed} failed",
        )


def _encoded(suffix: str, pixels: Grey) -> bytes:
    return cv2.imencode(suffix, pixels)[1].tobytes()


def _pillow_png(grey: Grey) -> bytes:
    Image.fromarray(grey).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _twelve_bit(grey: Grey) -> Grey:
    """With noise in the low bits, as a sensor's are, so that it compresses no better."""
    return grey.astype("u2") * 16 + np.random.default_rng(0).integers(0, 16, grey.shape, "u2")


def _dicom(grey: Grey, syntax: uid.UID) -> bytes:
    made, values = Dataset(), _twelve_bit(grey)
    made.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    made.set_pixel_data(values, "MONOCHROME2", 12)
    encoders = {
        uid.JPEGLosslessSV1: lambda: imagecodecs.jpeg8_encode(
            values, lossless=True, bitspersample=12
        ),
        uid.JPEGLSLossless: lambda: imagecodecs.jpegls_encode(values),
        uid.JPEG2000Lossless: lambda: imagecodecs.jpeg2k_encode(values, codecformat="j2k"),
    }
    if syntax in encoders:
        made.PixelData, made["PixelData"].VR = encapsulate([encoders[syntax]()]), "OB"
        made.file_meta.TransferSyntaxUID = syntax
    elif syntax == uid.RLELossless:
        made.compress(syntax)
    made.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


if __name__ == "__main__":
    parts = {each.__name__: each for each in (overhead, formats, commands, priority, memory)}
    with served() as connected:
        for part in sys.argv[2:] or parts:
            parts[part](connected, sorted(Path(sys.argv[1]).iterdir()))
