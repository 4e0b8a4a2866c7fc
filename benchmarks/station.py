"""How long after an exposure its picture and result are painted in Chromium.

    python benchmarks/station.py [IMAGE]

Needs DCMTK and Chromium. The image, or else the phantom, goes as an uncompressed 12-bit DICOM
file of 2943 x 1435 pixels to a station with the embedded server and an output folder.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
from playwright.sync_api import Page, sync_playwright
from pydicom import Dataset, uid

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.study import PANORAMIC

ROUNDS = 20
_PAUSE_S = 1
# The second frame begins once the first has been painted.
_WATCH = """name => { window.painted = new Promise(done => new MutationObserver((_, observer) => {
    if (!who.textContent.includes(name) || !evidence.textContent) return;
    if (!picture.hasAttribute("data-loaded")) return;
    observer.disconnect();
    requestAnimationFrame(() => requestAnimationFrame(() => done(Date.now() / 1000)));
}).observe(document, { subtree: true, childList: true, attributes: true })) }"""


def write_exposure(pixels: Array, name: str, file: Path) -> None:
    made = Dataset()
    made.set_pixel_data(pixels, "MONOCHROME2", 12)
    made.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    made.Modality, made.PatientName = "PX", name
    made.save_as(file, enforce_file_format=True)


def store(file: Path, port: str) -> tuple[float, float]:
    """When the unit began, and when it had its acknowledgement."""
    began = time.time()
    command = ["/usr/bin/storescu", "-v", "-R", "127.0.0.1", port, str(file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as unit:
        (ended,) = (time.time() for line in unit.stdout or () if b"Response (Success)" in line)
    return began, ended


def measure(page: Page, pixels: Array, home: Path, port: str) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {}
    for turn in range(2 * ROUNDS):
        write_exposure(pixels, name := f"Round {turn:03}", file := home / "exposure.dcm")
        page.evaluate(_WATCH, name)
        time.sleep(_PAUSE_S + turn % 7 * 0.03)  # Out of step with the folder's polling.
        if turn % 2:
            (home / "watch" / f"{turn}.dcm").write_bytes(file.read_bytes())
            moments = {"file closed in the folder": time.time()}
        else:
            began, ended = store(file, port)
            moments = {"end of the C-STORE": ended, "start of storescu": began}
        painted = page.evaluate("painted")
        for since, moment in moments.items():
            seconds.setdefault(since, []).append(painted - moment)
    return seconds


def main() -> None:
    grey = read_image(Path(sys.argv[1]).read_bytes()).pixels if sys.argv[1:] else None
    grey = PANORAMIC.phantom() if grey is None else grey
    pixels = cv2.resize(grey, (2943, 1435)).astype("u2") * 16
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (Path(folder) / "watch").mkdir()
        command = [sys.executable, "-m", "cuspid_cli", "station", "--dicom-port=0", "--http-port=0"]
        command += [f"--{name}={folder}/{name}" for name in ("state", "watch", "out")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as station:
            try:
                assert station.stdout
                port = station.stdout.readline().split(":")[-1].strip()
                browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
                page = browser.new_page(viewport={"width": 1920, "height": 1080})
                page.goto(station.stdout.readline().split()[1])
                seconds = measure(page, pixels, Path(folder), port)
            finally:
                station.terminate()
    for since, each in seconds.items():
        print(f"From the {since}: median {statistics.median(each):.2f} s, worst {max(each):.2f} s")


if __name__ == "__main__":
    main()
