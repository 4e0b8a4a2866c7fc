"""Adding a release to a model repository, all at once or not at all, and going back."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cuspid_ensemble.errors import InvalidModel, ModelMissing
from cuspid_ensemble.release import CONFIG_FILE, Fusion, Manifest, Release, Serving
from cuspid_export.configs import ensemble_config, step_configs

_MODEL_PY = (
    'from cuspid_ensemble.serving.{} import TritonPythonModel\n\n__all__ = ["TritonPythonModel"]\n'
)
_LITTER = shutil.ignore_patterns("__pycache__", "model.py")


def install(
    repository: Path, study: str, networks: Mapping[str, Path], manifest: Manifest
) -> Release:
    """Make the network folders the study's current release. The one before is kept."""
    repository.mkdir(parents=True, exist_ok=True)
    with (
        _locked(repository),
        tempfile.TemporaryDirectory(prefix=".new-", dir=repository) as scratch,
    ):
        before = current_or_none(repository, study)
        if (
            not before
            and (repository / study).exists()
            and not _folders_by_release(repository, study)
        ):
            raise InvalidModel(f"{repository / study} is not Cuspid's. Choose another folder.")
        number = max(_folders_by_release(repository, study), default=0) + 1
        staged = Release(Path(scratch), study, number)
        for name, source in networks.items():
            shutil.copytree(
                source, staged.folder(name), ignore=_LITTER, copy_function=shutil.copyfile
            )
        staged.manifest_file.parent.mkdir(parents=True)
        settings = {"networks": tuple(networks), "previous": before and before.number}
        manifest.model_copy(update=settings).save(staged.manifest_file)
        for step, config in step_configs(staged).items():
            staged.folder(step).mkdir(parents=True, exist_ok=True)
            (staged.folder(step).parent / CONFIG_FILE).write_text(config, "utf-8")
            if step not in networks or manifest.target != "tensorrt":
                module = "network" if step in networks else step
                (staged.folder(step) / "model.py").write_text(_MODEL_PY.format(module), "utf-8")
        staged.ensemble_file.write_text(ensemble_config(staged), "utf-8")
        _flush(Path(scratch))
        for folder in staged.model_folders():
            folder.rename(repository / folder.name)
        release = Release(repository, study, number)
        _switch_to(release)
        for old, folders in _folders_by_release(repository, study).items():
            for folder in folders if old not in (number, settings["previous"]) else ():
                shutil.rmtree(folder)
    return release


def with_settings(release: Release, repository: Path, **settings: Fusion | Serving) -> Release:
    """Install the same networks again with other `fusion` or `serving` settings."""
    networks = {name: release.folder(name) for name in release.cards}
    return install(
        repository, release.study, networks, release.manifest.model_copy(update=settings)
    )


def roll_back(repository: Path, study: str) -> Release:
    with _locked(repository):
        earlier = Release(
            repository, study, Release.current(repository, study).manifest.previous or 0
        )
        if not earlier.manifest_file.exists():
            raise InvalidModel(f"{repository} holds no earlier release of the {study} study.")
        _switch_to(earlier)
    return earlier


def current_or_none(repository: Path, study: str) -> Release | None:
    with suppress(ModelMissing):
        return Release.current(repository, study)
    return None


def _switch_to(release: Release) -> None:
    folder = release.repository / release.study
    (folder / "1").mkdir(parents=True, exist_ok=True)
    (
        folder / "1" / ".keep"
    ).touch()  # Triton wants a version folder; git and wheels drop empty ones.
    partial = folder / ".config"
    shutil.copyfile(release.ensemble_file, partial)
    _flush(folder)
    partial.replace(folder / CONFIG_FILE)


def _folders_by_release(repository: Path, study: str) -> dict[int, list[Path]]:
    found: dict[int, list[Path]] = {}
    for folder in repository.iterdir():
        if named := re.fullmatch(rf"{study}_(\d+)_[a-z_]+", folder.name):
            found.setdefault(int(named[1]), []).append(folder)
    return found


def _flush(folder: Path) -> None:
    """A power cut must not leave the ensemble naming files that never reached the disk."""
    for path in (*folder.rglob("*"), folder):
        with _opened(path) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _locked(repository: Path) -> Iterator[None]:
    if not repository.is_dir():
        raise InvalidModel(f"{repository} is not a model repository.")
    with _opened(repository) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for interrupted in repository.glob(".new-*"):
            shutil.rmtree(interrupted)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
