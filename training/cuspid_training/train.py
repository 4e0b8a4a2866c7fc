"""From a recipe to an ONNX file and its card."""

from __future__ import annotations

import logging
from importlib import import_module
from pathlib import Path

import torch

from cuspid_ensemble.cards import CARD_FILE, ONNX_FILE, Card
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.release import Release, bundled_repository
from cuspid_ensemble.study import PANORAMIC
from cuspid_export.torch_onnx import stored_weights, write_network
from cuspid_training.job import Job, WatchedJob
from cuspid_training.loop import Watch, fit
from cuspid_training.recipe import BUNDLED, Recipe

log = logging.getLogger(__name__)


def train_network(recipe: Recipe, data: Path, out: Path) -> Card:
    torch.manual_seed(recipe.seed)
    start = _starting_folder(recipe, out)
    earlier = Card.load(start / CARD_FILE) if start else None
    job = _job(recipe, data, start)
    if start:
        _take_weights(job.network, start)
    out.mkdir(parents=True, exist_ok=True)
    watch = Watch(job.val_loss, job.examples.identity) if isinstance(job, WatchedJob) else None
    fit(job.network, job.loss, recipe, out / f"{recipe.network}.checkpoint", watch)
    finished = job.finish()
    credits = [*(earlier.training_data if earlier else ()), *(each.credit for each in recipe.sets)]
    return write_network(
        finished.module,
        out / recipe.network,
        recipe.canvas,
        architecture=recipe.architecture,
        output=finished.output,
        precision="fp16",
        evidence=recipe.evidence,
        training_data=tuple(dict.fromkeys(credits)),
        licence=recipe.licence,
        validation={name: round(value, 4) for name, value in finished.validation.items()},
    )


def _job(recipe: Recipe, data: Path, start: Path | None) -> Job:
    if recipe.study != PANORAMIC.name:
        job: Job = import_module(f"cuspid_training.{recipe.study}.job").StudyJob(recipe, data)
        return job
    if recipe.network == "quality":
        from cuspid_training.quality_job import QualityJob

        return QualityJob(recipe, data)
    if recipe.network == "restore":
        from cuspid_training.restoration import RestorationJob

        return RestorationJob(recipe, data)
    from cuspid_training.detection_job import DetectionJob

    return DetectionJob(recipe, data, start)


def _starting_folder(recipe: Recipe, out: Path) -> Path | None:
    """For `starts_from`, that network in `out` if it is there, else the bundled one."""
    if recipe.resumes not in (None, BUNDLED):
        return Path(recipe.resumes)
    name = recipe.network if recipe.resumes else recipe.starts_from
    if name and not recipe.resumes and (out / name / CARD_FILE).exists():
        return out / name
    bundled = Release.current(bundled_repository(), recipe.study) if name else None
    return bundled.folder(name) if bundled and name in bundled.cards else None


def _take_weights(network: torch.nn.Module, folder: Path) -> None:
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    stored = stored_weights(folder / ONNX_FILE)
    fitting = {name: value for name, value in stored.items() if shapes.get(name) == value.shape}
    if not fitting:
        raise InvalidModel(f"No weights in {folder} fit this recipe's network.")
    network.load_state_dict(fitting, strict=False)
    log.info("Starting from %d tensors of %s", len(fitting), folder)
