"""Choosing what to serve on this machine, and making sure it has been checked here."""

from __future__ import annotations

import hashlib
import logging
import os
from importlib.util import find_spec
from pathlib import Path

from cuspid_ensemble.cards import ONNX_FILE
from cuspid_ensemble.errors import CuspidError, InvalidModel, ServerUnavailable
from cuspid_ensemble.release import (
    CONFIG_FILE,
    Release,
    Target,
    bundled_repository,
    current_releases,
    no_model,
)
from cuspid_ensemble.runtimes import cache_folder
from cuspid_ensemble.runtimes.gpu import gpu_name

log = logging.getLogger(__name__)

_RUNTIMES = {"cpu": "OpenVINO on the CPU", "cuda": "PyTorch CUDA graphs", "tensorrt": "TensorRT"}


def releases_in(repository: Path | None) -> list[Release]:
    """The bundled release stands in for a study that the repository does not hold."""
    own = current_releases(repository) if repository else []
    if repository and not own:
        raise InvalidModel(f"{repository} is not a model repository. `cuspid export` makes one.")
    return list({r.study: r for r in (*current_releases(bundled_repository()), *own)}.values())


def release_of(repository: Path | None, study: str) -> Release:
    for release in releases_in(repository):
        if release.study == study:
            return release
    raise no_model(study)


def verify(release: Release) -> None:
    """Raises unless each network is the file that its card describes."""
    for name, card in release.cards.items():
        card.check(release.folder(name) / ONNX_FILE)


def ready_here(release: Release, target: Target | None = None) -> Release:
    """The release itself, or the same networks built and checked for this machine.

    `target` overrules the one that it was exported for.
    """
    target = target or release.manifest.target
    if target is None and gpu_name() and find_spec("torch"):
        try:
            return _built(release, "cuda")
        except CuspidError as error:
            log.warning("The GPU is not used: %s", error)
    if target is None or target == (release.manifest.target or "cpu") == "cpu":
        return release
    if target != "cpu" and not gpu_name():
        raise ServerUnavailable(
            f"The {target} target needs an NVIDIA GPU, and no driver here finds one. For the CPU, "
            f"run: cuspid export --from {release.repository} --target cpu --out DIR"
        )
    return _built(release, target)


def runtime_of(release: Release) -> str:
    target = release.manifest.target or "cpu"
    return _RUNTIMES[target] + ("" if target == "cpu" else f" on {gpu_name()}")


def _built(release: Release, target: Target) -> Release:
    from cuspid_export.export import Order, export, is_ready, rebuild
    from cuspid_export.repository import current_or_none

    if release.manifest.target == target and is_ready(release):
        return release
    # The build goes to the cache: the user's repository may be read-only, or shared between GPUs.
    configs = b"".join((each / CONFIG_FILE).read_bytes() for each in release.model_folders())
    content = "".join(
        each.model_dump_json() for each in (release.manifest, *release.cards.values())
    )
    identity = hashlib.sha256(
        configs + (content + target).encode() + os.fsencode(release.repository)
    )
    repository = cache_folder() / "models" / identity.hexdigest()[:16]
    if (built := current_or_none(repository, release.study)) and is_ready(built):
        return built
    if release.manifest.target == target:
        return rebuild(release, repository)
    return export(Order(release.study, target, base=release), repository)
