"""The private folder of links that the embedded Triton loads, so a repository is only read."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cuspid_ensemble.release import CONFIG_FILE, Release

INNER = "ensemble"
# Triton 2.51 crashes when a cancelled request reaches an ensemble's parallel steps. It does not
# pass a cancellation on to a step that has begun, so each ensemble runs as one step of another.
_ONE_STEP = """ensemble_scheduling {
  step {
    model_name: "%s"
    model_version: 1
    input_map [{ key: "IMAGE" value: "IMAGE" }, { key: "OPTIONS" value: "OPTIONS" }]
    output_map { key: "REPORT" value: "REPORT" }
  }
}
"""
_GATED = """
from cuspid_deploy.gate import gated

TritonPythonModel = gated(TritonPythonModel, first=%s)
"""


@dataclass(frozen=True)
class Stage:
    """Each change is one rename, so Triton never sees half of it."""

    folder: Path

    def add(self, release: Release) -> list[str]:
        """Put in the release's models, not yet under the study's name, and list them."""
        self.folder.mkdir(exist_ok=True)
        for source in release.model_folders():
            config = (source / CONFIG_FILE).read_text("utf-8")
            self._add_model(source.name, config, filter(Path.is_file, (source / "1").iterdir()))
        inner, config = release.model_name(INNER), release.ensemble_file.read_text("utf-8")
        self._add_model(inner, config.replace(f'"{release.study}"', f'"{inner}"', 1), ())
        return [each.name for each in self.folder.glob(release.model_name("*"))]

    def switch_to(self, release: Release) -> None:
        tensors = release.ensemble_file.read_text("utf-8").partition("ensemble_scheduling")[0]
        (self.folder / release.study / "1").mkdir(parents=True, exist_ok=True)
        config = self.folder.with_name(CONFIG_FILE)
        config.write_text(tensors + _ONE_STEP % release.model_name(INNER), "utf-8")
        config.replace(self.folder / release.study / CONFIG_FILE)

    def remove(self, names: str) -> None:
        """The models whose names start so: a study's own first, and then its steps."""
        for model in sorted(self.folder.glob(f"{names}*")):
            shutil.rmtree(model.rename(self.folder.with_name("removed")))

    def _add_model(self, name: str, config: str, files: Iterable[Path]) -> None:
        model = self.folder.with_name(name)
        (model / "1").mkdir(parents=True)
        (model / CONFIG_FILE).write_text(config, "utf-8")
        # A file of this name stops Python writing here, which Triton would see as a change.
        (model / "1" / "__pycache__").touch()
        for file in files:
            staged, first = model / "1" / file.name, name.endswith("_preprocess")
            if file.name == "model.py" and (first or name.endswith("_report")):
                staged.write_bytes(file.read_bytes() + (_GATED % first).encode())
            else:
                staged.symlink_to(file.resolve())
        model.rename(self.folder / name)
