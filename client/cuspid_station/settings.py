"""What can be set, by flags or in one TOML file, and what is refused as unsafe."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator

from cuspid.tls import Identity
from cuspid_ensemble.cards import describe
from cuspid_ensemble.errors import InvalidOptions

_LOOPBACK = IPv4Address("127.0.0.1")
_AE_TITLE = r"[!-\[\]-~][ -\[\]-~]{0,15}"
_PATHS = ("state", "watch", "out", "server_tls", "models", "tls_cert", "tls_key")


class Caller(NamedTuple):
    title: str | None
    network: IPv4Network

    @classmethod
    def parse(cls, text: object) -> Caller:
        title, _, network = str(text).rpartition("@")
        try:
            return cls(title or None, IPv4Network(network, strict=False))
        except ValueError:
            raise ValueError("give [TITLE@]ADDRESS[/BITS], such as PANO@192.168.1.20") from None

    def admits(self, title: str, address: str) -> bool:
        return self.title in (None, title) and IPv4Address(address) in self.network


class Peer(NamedTuple):
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: object) -> Peer:
        found = re.fullmatch(rf"({_AE_TITLE})@([\w.-]+):(\d{{1,5}})", str(text))
        if not found or not 0 < int(found[3]) < 2**16:
            raise ValueError("give TITLE@HOST:PORT, such as ORTHANC@192.168.1.5:4242")
        return cls(found[1], found[2], int(found[3]))


Port = Annotated[int, Field(ge=0, le=65535)]


class StationSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    state: Path = user_state_path("cuspid-station", appauthor=False)
    watch: Path | None = None
    out: Path | None = None
    server: str | None = None
    server_tls: Path | None = None
    models: Path | None = None

    ae_title: str = Field(default="CUSPID", pattern=f"^{_AE_TITLE}$")
    dicom_host: IPv4Address = _LOOPBACK
    dicom_port: Port = 11112
    allow: tuple[Annotated[Caller, PlainValidator(Caller.parse)], ...] = ()
    pacs: Annotated[Peer, PlainValidator(Peer.parse)] | None = None
    pacs_objects: frozenset[Literal["sr", "pr", "sc"]] = Field(
        default=frozenset(("sr", "pr", "sc")), min_length=1
    )

    http_host: IPv4Address = _LOOPBACK
    http_port: Port = 8080
    tls_cert: Path | None = None
    tls_key: Path | None = None

    keep_days: float = Field(default=30, gt=0)
    quiet_s: float = Field(default=10, gt=0)
    """How long a series, or a file that seems unfinished, must stay unchanged."""
    timeout_s: float = Field(default=30, gt=0)
    reserve_mb: int = Field(default=500, ge=0)
    """Free space that images may not use, so that their results can still be written."""

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if not self.dicom_host.is_loopback and not self.allow:
            raise ValueError("opening the DICOM port to the network needs a list in --allow")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("give both --tls-cert and --tls-key")
        if not self.http_host.is_loopback and not self.tls_cert:
            raise ValueError("opening the page to the network needs --tls-cert and --tls-key")
        if self.watch and self.state.resolve().is_relative_to(self.watch.resolve()):
            raise ValueError("--state must lie outside the watched folder")
        return self

    @property
    def identity(self) -> Identity | None:
        """What is shown to `server`. The embedded one asks for nothing."""
        return Identity(self.server_tls) if self.server and self.server_tls else None

    @property
    def certificates(self) -> dict[str, Path]:
        """By use."""
        files = {"client": self.identity and self.identity.certificate, "page": self.tls_cert}
        return {use: file for use, file in files.items() if file}

    @classmethod
    def load(cls, file: Path | None, flags: Mapping[str, object]) -> Self:
        """Flags overrule the file, whose paths start from its own folder."""
        given = {name: value for name, value in flags.items() if value not in (None, (), [])}
        try:
            return cls.model_validate((_read(file) if file else {}) | given)
        except ValidationError as error:
            raise InvalidOptions(describe(error).replace("Value error, ", "")) from None


def _read(file: Path) -> dict[str, object]:
    try:
        values = tomllib.loads(file.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InvalidOptions(f"{file}: {error}") from None
    paths = (name for name in _PATHS if isinstance(values.get(name), str))
    return values | {name: file.parent / Path(values[name]).expanduser() for name in paths}
