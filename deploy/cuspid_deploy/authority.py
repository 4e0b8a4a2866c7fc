"""The clinic's certificate authority, and the certificates that it signs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cuspid.tls import Identity
from cuspid_ensemble.errors import InvalidOptions

_PEM = serialization.Encoding.PEM
_AUTHORITY_LIFE = timedelta(days=20 * 365)
_CLOCK_SLACK = timedelta(days=1)


class Authority:
    """The one in `home`, which is made if there is none yet."""

    def __init__(self, home: Path) -> None:
        home.mkdir(0o700, parents=True, exist_ok=True)
        self._home, self.own = home, Identity(home / "authority")
        if not self.own.folder.exists():
            self._found()
        self.own.check()
        key = serialization.load_pem_private_key(self.own.key.read_bytes(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._key = key
        self._certificate = x509.load_pem_x509_certificate(self.own.certificate.read_bytes())

    def for_server(self, names: Sequence[str], life: timedelta) -> Identity:
        """It is a client too, because the supervisor sends its server test images."""
        hosts = [_host(name) for name in dict.fromkeys([*names, "localhost", "127.0.0.1"])]
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        extensions = x509.SubjectAlternativeName(hosts), x509.ExtendedKeyUsage(uses)
        return self._issue("servers", names[0], life, *extensions)

    def for_workstation(self, name: str, life: timedelta) -> Identity:
        """It cannot pass for a server."""
        uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._issue("workstations", name, life, uses)

    def _found(self) -> None:
        key, name = ec.generate_private_key(ec.SECP256R1()), "Cuspid clinic authority"
        certificate = (
            _draft(name, key, _AUTHORITY_LIFE)
            .issuer_name(_named(name))
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            # Only to sign certificates and revocation lists.
            .add_extension(x509.KeyUsage(*[False] * 5, True, True, False, False), critical=True)  # type: ignore[call-arg]
            .sign(key, hashes.SHA256())
        )
        _save(self.own, certificate, certificate, key)

    def _issue(
        self, kind: str, name: str, life: timedelta, *extensions: x509.ExtensionType
    ) -> Identity:
        key = ec.generate_private_key(ec.SECP256R1())
        draft = _draft(check_name(name), key, life).issuer_name(self._certificate.subject)
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for each in (*extensions, signer, x509.BasicConstraints(ca=False, path_length=None)):
            draft = draft.add_extension(each, critical=False)
        identity = Identity(self._home / kind / name)
        _save(identity, self._certificate, draft.sign(self._key, hashes.SHA256()), key)
        return identity


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise InvalidOptions(f"{name!r} is not a host name or IPv4 address of up to 64 characters.")
    return name


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(check_name(name))


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _draft(name: str, key: ec.EllipticCurvePrivateKey, life: timedelta) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        subject_name=_named(name),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - _CLOCK_SLACK,
        not_valid_after=now + life,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _save(
    identity: Identity,
    authority: x509.Certificate,
    certificate: x509.Certificate,
    key: ec.EllipticCurvePrivateKey,
) -> None:
    identity.folder.mkdir(0o700, parents=True, exist_ok=True)
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    for path, content in (
        (identity.key, key.private_bytes(_PEM, *plain)),
        (identity.certificate, certificate.public_bytes(_PEM)),
        (identity.authority, authority.public_bytes(_PEM)),
    ):
        with NamedTemporaryFile(dir=identity.folder, delete=False) as file:  # Its owner's alone.
            file.write(content)
        Path(file.name).replace(path)
