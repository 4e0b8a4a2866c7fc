"""Check this bundle against its checksums, and install it into a Python environment."""

from __future__ import annotations

import argparse
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

SUMS_FILE = "SHA256SUMS"


def checksums(folder: Path, pattern: str = "**/*") -> set[str]:
    """A line for each file, as `sha256sum` writes it."""
    lines = set()
    for path in filter(Path.is_file, folder.glob(pattern)):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        lines.add(f"{digest}  {path.relative_to(folder).as_posix()}\n")
    return lines


def install(bundle: Path, environment: Path) -> None:
    listed = (bundle / SUMS_FILE).read_text("utf-8").splitlines(keepends=True)
    if wrong := checksums(bundle, "wheels/*") ^ {line for line in listed if "  wheels/" in line}:
        sys.exit(f"{min(wrong).split()[1]} is damaged, missing or extra. Copy the bundle again.")
    builder = venv.EnvBuilder(with_pip=True, symlinks=sys.platform != "win32")
    builder.create(environment)
    python = builder.ensure_directories(environment).env_exe
    pip = [python, "-m", "pip", "--isolated", "--disable-pip-version-check", "install", "--quiet"]
    wheels = (bundle / "wheels").iterdir()
    subprocess.run([*pip, "--no-index", "--force-reinstall", *wheels], check=True)
    print(f"Installed in {environment}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="Such as /opt/cuspid.")
    install(Path(__file__).absolute().parent, parser.parse_args().environment)
