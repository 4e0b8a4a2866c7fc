"""One machine's certificates for mutual TLS: a folder that `cuspid certs` made."""

from __future__ import annotations

import logging
import os
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cuspid_ensemble.errors import InvalidCertificate

log = logging.getLogger(__name__)

WARN_BEFORE = timedelta(days=30)
RENEW = "Make a new one with `cuspid certs`, copy it here, and restart."


class Identity:
    """The file names are those of a Kubernetes TLS secret."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.authority, self.certificate = self.folder / "ca.crt", self.folder / "tls.crt"
        self.key = self.folder / "tls.key"

    def __fspath__(self) -> str:
        return str(self.folder)

    def check(self) -> datetime:
        """When it expires. Raises if it cannot be used today."""
        self._load()
        return min(valid_until(self.authority), valid_until(self.certificate))

    def warn(self) -> None:
        """An expired one is no reason not to start: a station must go on taking images in."""
        self._load()
        for file in (self.authority, self.certificate):
            if warning := expiry_warning(file, lifetime(file)[1]):
                log.warning("%s %s", warning, RENEW)

    def _load(self) -> None:
        try:
            context = ssl.create_default_context(cafile=self.authority)
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise InvalidCertificate(
                f"{self.folder} must hold a readable ca.crt, and a matching tls.crt and tls.key, "
                f"as `cuspid certs` makes them: {error.strerror}."
            ) from None


def lifetime(file: Path) -> tuple[datetime, datetime]:
    """When every certificate in a PEM file is valid."""
    from cryptography import x509

    try:
        chain = x509.load_pem_x509_certificates(file.read_bytes())
    except (OSError, ValueError):
        raise InvalidCertificate(f"{file} is not a readable PEM certificate.") from None
    return max(c.not_valid_before_utc for c in chain), min(c.not_valid_after_utc for c in chain)


def valid_until(file: Path) -> datetime:
    (start, end), now = lifetime(file), datetime.now(UTC)
    if now < start:
        raise InvalidCertificate(f"{file} is valid only from {start:%Y-%m-%d}. Set the clock.")
    if now > end:
        raise InvalidCertificate(f"{file} expired on {end:%Y-%m-%d}. {RENEW}")
    return end


def expiry_warning(file: Path, end: datetime) -> str | None:
    soon = end < datetime.now(UTC) + WARN_BEFORE
    return f"{file} is valid only until {end:%Y-%m-%d}." if soon else None
