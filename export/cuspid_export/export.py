"""From checkpoints, and a base release for the rest, to a new release."""

from __future__ import annotations

import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cuspid_ensemble.cards import CARD_FILE, Card, Precision
from cuspid_ensemble.errors import InvalidOptions
from cuspid_ensemble.release import (
    BUILD_FILE,
    HIGHEST_THRESHOLD,
    Build,
    Fusion,
    Manifest,
    Release,
    Target,
    no_model,
)
from cuspid_ensemble.study import STUDIES
from cuspid_export import targets
from cuspid_export.convert import convert
from cuspid_export.fit_together import check_fit, rename_classes
from cuspid_export.repository import install
from cuspid_export.samples import Samples
from cuspid_export.sources.detect import bring_in

log = logging.getLogger(__name__)

_FEWEST_FOR_INT8 = 8


@dataclass(frozen=True)
class Order:
    """What to export."""

    study: str
    target: Target
    base: Release | None = None
    """Supplies the networks that `sources` does not."""
    sources: Mapping[str, Path] = field(default_factory=dict)
    precision: Precision | None = None
    """The first to try. By default the fastest that the target and the samples allow."""
    samples: Sequence[Path] = ()
    renames: Mapping[str, str] = field(default_factory=dict)


def export(order: Order, repository: Path) -> Release:
    """Nothing in `repository` changes unless every network passes its check."""
    study, base = STUDIES[order.study], order.base
    if strange := order.sources.keys() - study.networks.keys():
        raise InvalidOptions(
            f"The {study.name} study has no network named {min(strange)}. Its networks are "
            f"{', '.join(study.networks)}."
        )
    if not order.sources and not base:
        raise no_model(study.name)
    targets.device_name(order.target)  # Without TensorRT, this fails before the long work.
    samples = Samples.gather(order.samples, study)
    ladder = _ladder(order, samples)
    paths = {name: base.folder(name) for name in base.cards} if base else {}
    paths = {
        name: path for name in study.networks if (path := order.sources.get(name, paths.get(name)))
    }

    with _workshop(paths) as folders:
        checkpoints = {}
        for name, path in paths.items():
            log.info("Reading %s", name)
            checkpoints[name] = bring_in(name, path, folders[name], samples.heights_per_width)
        rename_classes([folders[name] for name in order.sources], order.renames)
        cards = {name: Card.load(folder / CARD_FILE) for name, folder in folders.items()}
        check_fit(study, cards)
        for name, folder in folders.items():
            log.info("Converting and checking %s", name)
            convert(folder, order.target, ladder, samples, checkpoints.pop(name))
        manifest = Manifest(networks=tuple(folders), target=order.target)
        return install(repository, study.name, folders, _inherit(manifest, order, cards))


def is_ready(release: Release) -> bool:
    """Whether each network was built and checked on the GPU and runtime that are here now."""
    target = release.manifest.target
    if target in (None, "cpu"):
        return True
    builds = filter(None, map(release.build, release.cards))
    return all(each.verified and each.device == targets.device_name(target) for each in builds)


def rebuild(release: Release, repository: Path) -> Release:
    """The same networks and precisions, built and checked again on this machine."""
    target = release.manifest.target
    assert target, "the bundled release is exported, not rebuilt"
    samples, ladder = Samples.gather((), STUDIES[release.study]), targets.precisions(target)
    with _workshop(release.cards) as folders:
        for name, folder in folders.items():
            log.info("Building and checking %s for %s", name, targets.device_name(target))
            bring_in(name, release.folder(name), folder, ())
            precision = Build.load(release.folder(name) / BUILD_FILE).precision
            if (graph := release.folder(name) / targets.graph_file(precision)).exists():
                shutil.copyfile(graph, folder / graph.name)
            convert(folder, target, ladder[ladder.index(precision) :], samples)
        return install(repository, release.study, folders, release.manifest)


@contextmanager
def _workshop(names: Iterable[str]) -> Iterator[dict[str, Path]]:
    """A folder for each network, until it is installed."""
    with tempfile.TemporaryDirectory(prefix="cuspid-export-") as scratch:
        yield {name: Path(scratch) / name for name in names}


def _ladder(order: Order, samples: Samples) -> list[Precision]:
    ladder = targets.precisions(order.target)
    calibrated = samples.real and len(samples.pictures) >= _FEWEST_FOR_INT8
    if order.precision is None:
        fastest = order.target == "cpu" and calibrated
        return ladder if fastest else [each for each in ladder if each != "int8"]
    if order.precision not in ladder:
        raise InvalidOptions(f"Here the {order.target} target takes {', '.join(ladder)}.")
    if order.precision == "int8" and not calibrated:
        raise InvalidOptions(
            f"INT8 is calibrated on real radiographs. Give {_FEWEST_FOR_INT8} or more in --samples."
        )
    return ladder[ladder.index(order.precision) :]


def _inherit(manifest: Manifest, order: Order, cards: Mapping[str, Card]) -> Manifest:
    """Fusion settings were tuned for their detectors, so they go when one of those does."""
    fused = STUDIES[order.study].fused
    kept: dict[str, object] = {}
    if order.base:
        kept = {"serving": order.base.manifest.serving, "fusion": order.base.manifest.fusion}
    if thresholds := [getattr(cards[n].output, "threshold") for n in fused if n in order.sources]:  # noqa: B009
        kept["fusion"] = Fusion(threshold=min(*thresholds, HIGHEST_THRESHOLD))
    return manifest.model_copy(update=kept)
