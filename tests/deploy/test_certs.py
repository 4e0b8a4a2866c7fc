import pytest

from cuspid import Client, InvalidCertificate
from running import cuspid, tool


def test_one_command_makes_them_all_and_another_keeps_the_authority(tmp_path):
    cuspid("certs", "--out", tmp_path, "--server", "box,192.0.2.7", "--workstation", "room1")
    authority = (tmp_path / "authority" / "ca.crt").read_bytes()
    cuspid("certs", "--out", tmp_path, "--workstation", "room2")

    assert (tmp_path / "workstations" / "room2" / "ca.crt").read_bytes() == authority
    assert not [each for each in tmp_path.rglob("*.key") if each.stat().st_mode & 0o77]
    verify = ("openssl", "verify", "-x509_strict", "-CAfile", tmp_path / "authority" / "ca.crt")
    server, workstation = tmp_path / "servers/box/tls.crt", tmp_path / "workstations/room1/tls.crt"
    tool(*verify, "-purpose=sslserver", "-verify_hostname=box", "-verify_ip=192.0.2.7", server)
    tool(*verify, "-purpose=sslclient", workstation)
    with pytest.raises(AssertionError, match="purpose"):
        tool(*verify, "-purpose=sslserver", workstation)


@pytest.mark.parametrize("options", [(), ("--server", "a,"), ("--workstation", "../authority")])
def test_a_wrong_call_makes_nothing(tmp_path, options):
    cuspid("certs", "--out", tmp_path / "new", *options, status=2)

    assert not list(tmp_path.iterdir())


def test_a_folder_without_certificates_never_means_plain_text(tmp_path):
    with pytest.raises(InvalidCertificate, match="must hold"):
        Client(tls=tmp_path)


def test_a_network_needs_tls_and_is_never_served_by_the_embedded_triton(certificates):
    serve = ("serve", "--port=0", "--host=0.0.0.0")

    assert "needs --tls" in cuspid(*serve, status=2).stderr
    assert "published flaws" in cuspid(*serve, "--tls", certificates["server"], status=1).stderr
