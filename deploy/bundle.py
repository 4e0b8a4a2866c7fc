"""Make a folder that installs Cuspid with no internet. Run it on the same OS and Python version."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from install import SUMS_FILE, checksums

HERE = Path(__file__).absolute().parent
ROOT = HERE.parent
# By name, because a deployment that runs from this folder keeps its keys here too.
FILES = (
    *("install.py", "compose.yaml", "compose.gpu.yaml", "helm", "systemd", "windows"),
    *("monitoring/alerts.yml", "monitoring/prometheus.yml", "monitoring/grafana"),
)


def bundle(out: Path, extras: str, images: bool) -> None:
    (out / "monitoring").mkdir(parents=True)
    for name in FILES:
        (shutil.copytree if (HERE / name).is_dir() else shutil.copy)(HERE / name, out / name)
    shutil.copytree(ROOT / "docs", out / "docs")
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", out / "wheels"]
    _run(*pip, "--constraint", ROOT / "constraints.txt", f"{ROOT}[{extras}]")
    if images:
        lines = (HERE / "compose.yaml").read_text().splitlines()
        own, *others = (line.split()[1] for line in lines if line.lstrip().startswith("image:"))
        _run("docker", "build", "--file", HERE / "Dockerfile", "--tag", own, ROOT)
        for image in others:
            _run("docker", "pull", image)
        _run("docker", "save", "--output", out / "images.tar", own, *others)
    (out / SUMS_FILE).write_bytes("".join(sorted(checksums(out))).encode())


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="A new folder.")
    parser.add_argument("--extras", default="server,station", help="On Windows: station.")
    parser.add_argument("--images", action="store_true", help="Add the container images.")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists already.")
    bundle(**vars(arguments))
