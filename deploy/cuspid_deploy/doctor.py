"""The checks of `cuspid doctor`. They change nothing, and send only drawn images."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from cuspid import Client
from cuspid.endpoints import addresses_in
from cuspid.probe import Probe, WrongAnswer
from cuspid.tls import RENEW, Identity, expiry_warning, valid_until
from cuspid_deploy.prepare import releases_in, verify
from cuspid_ensemble.errors import CuspidError, ModelMissing
from cuspid_ensemble.report import Failure
from cuspid_ensemble.runtimes import cache_folder
from cuspid_ensemble.runtimes.gpu import gpu_name
from cuspid_ensemble.study import STUDIES

if TYPE_CHECKING:
    from cuspid_station.settings import StationSettings

_ROOM_MB = 1000
_DRAWN = {"panoramic": {38, 48}}
"""The teeth that a test image shows a finding on."""


class Outcome(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


class _Caution(CuspidError):
    """It works for now."""


@dataclass(frozen=True)
class Site:
    server: str | None
    tls: Path | None
    models: Path | None
    station: StationSettings | None
    embedded: Callable[[str], AbstractContextManager[Client]]
    """Starts a server for a study."""


Check = tuple[str, Callable[[], str], str]
"""Its name, what runs it and raises if it fails, and the fix."""


def examine(site: Site) -> Iterator[Outcome]:
    for name, run, fix in _checks(site):
        try:
            yield Outcome(name, "ok", run())
        except (CuspidError, OSError) as error:
            status: Literal["warning", "failed"]
            status = "warning" if isinstance(error, _Caution) else "failed"
            yield Outcome(name, status, str(error).removesuffix(f" {fix}"), fix)


def _checks(site: Site) -> Iterator[Check]:
    if sys.platform == "linux":
        yield (
            "driver",
            partial(_driver, site.models),
            "Install NVIDIA's driver until nvidia-smi lists the GPU. A container also needs the "
            "NVIDIA Container Toolkit.",
        )
        yield (
            "shared memory",
            partial(_room, Path("/dev/shm")),
            "Enlarge /dev/shm: shm_size in Compose, or mount -o remount,size=2G /dev/shm.",
        )
    folders = [Path(tempfile.gettempdir()), cache_folder()]
    if station := site.station:
        folders = [*([] if site.server else folders), station.state, *filter(None, [station.out])]
    for folder in folders:
        yield "disk", partial(_room, folder), "Free some space, or use another disk."
    if site.tls:
        yield "certificate", partial(_certificate, Identity(site.tls)), RENEW
    if station and station.tls_cert:
        yield "certificate", partial(_certificate, station.tls_cert), RENEW
    yield (
        "model checksums",
        partial(_checksums, site.models),
        "Copy the repository again, or go back with `cuspid export --rollback --out DIR`.",
    )
    if station and station.pacs:
        yield (
            "PACS echo",
            partial(_echo, station),
            f"Check its title, address and firewall, and register {station.ae_title} with it.",
        )
    fix = "Read the server's log. If the answer is wrong, export the models again on that machine."
    for address in addresses_in(site.server) if site.server else ():
        yield "known answer", partial(_remote_answers, address, site.tls), fix
    if not site.server:
        yield "known answer", partial(_embedded_answers, site), fix


def _driver(models: Path | None) -> str:
    if name := gpu_name():
        return f"It runs {name}."
    targets = {os.environ.get("CUSPID_TARGET") or r.manifest.target for r in releases_in(models)}
    if targets & {"cuda", "tensorrt"}:
        raise CuspidError("The models need a GPU, and no driver finds one.")
    return "There is no NVIDIA GPU; the CPU will do."


def _room(folder: Path) -> str:
    existing = next(filter(Path.exists, (folder, *folder.absolute().parents)), folder)
    free_mb = shutil.disk_usage(existing).free // 10**6
    if free_mb < _ROOM_MB:
        raise CuspidError(f"{folder} has {free_mb:,} MB free, and needs {_ROOM_MB:,}.")
    return f"{folder} has {free_mb:,} MB free."


def _certificate(held: Identity | Path) -> str:
    file, end = (
        (held, valid_until(held)) if isinstance(held, Path) else (held.certificate, held.check())
    )
    if warning := expiry_warning(file, end):
        raise _Caution(warning)
    return f"{file} is valid until {end:%Y-%m-%d}."


def _checksums(models: Path | None) -> str:
    for release in (releases := releases_in(models)):
        verify(release)
    return ", ".join(f"{each.study} release {each.number}" for each in releases) + "."


def _echo(station: StationSettings) -> str:
    from cuspid_station.pacs import echo

    echo(station)
    return "It answers."


def _remote_answers(address: str, tls: Path | None) -> str:
    answers = []
    with Client(address, tls=tls) as client:
        for study in STUDIES:
            try:
                answers.append(_known_answer(client, study))
            except ModelMissing:
                continue
    if not answers:
        raise ModelMissing(f"{address} serves none of Cuspid's studies.")
    return f"{address}: {' '.join(answers)}"


def _embedded_answers(site: Site) -> str:
    answers = []
    for release in releases_in(site.models):
        with site.embedded(release.study) as client:
            answers.append(_known_answer(client, release.study))
    return " ".join(answers)


def _known_answer(client: Client, study: str) -> str:
    """Cuspid's own networks must find what was drawn. Others must at least repeat themselves."""
    name, probe = f"{study} (models {client.fingerprint(study)})", Probe(study)
    probe.ask(client)
    if isinstance(answer := probe.ask(client), Failure):
        raise _Caution(f"{name} turns the test image away: {answer.error.message}")
    if study not in _DRAWN or any(m.evidence == "user-supplied" for m in answer.models.values()):
        return f"{name} gives the same report twice."
    if _DRAWN[study] - {each.tooth for each in answer.findings}:
        raise WrongAnswer(f"{name} does not find what was drawn in the test image.")
    return f"{name} finds what was drawn."
