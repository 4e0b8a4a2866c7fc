import http.client
import ssl

import httpx
import numpy as np
import psutil
import pytest

from cuspid_ensemble.errors import InvalidOptions
from cuspid_ensemble.imaging.picture import MAX_BYTES
from cuspid_station.settings import Caller, StationSettings
from saving import dicom
from station.examples import xray
from station.peers import program, run


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"dicom_host": "0.0.0.0"}, "--allow"),
        ({"http_host": "0.0.0.0"}, "--tls-cert"),
        ({"tls_cert": "cert.pem"}, "both"),
        ({"allow": ["PANO"]}, "ADDRESS"),
        ({"pacs": "host:104"}, "TITLE@HOST:PORT"),
        ({"watch": "x", "state": "x/y"}, "outside the watched"),
        ({"keep_days": 0}, "keep_days"),
        ({"wach": "x"}, "wach"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused(flags, words):
    with pytest.raises(InvalidOptions, match=words):
        StationSettings.load(None, flags)


def test_flags_overrule_the_file(tmp_path):
    (file := tmp_path / "station.toml").write_text("watch = 'in'\nhttp_port = 1\ndicom_port = 2")
    settings = StationSettings.load(file, {"http_port": 0, "dicom_port": None})
    assert (settings.watch, settings.http_port, settings.dicom_port) == (tmp_path / "in", 0, 2)


def test_a_caller_is_known_by_title_and_address():
    caller = Caller.parse("PANO@127.0.0.0/30")
    assert caller.admits("PANO", "127.0.0.2")
    assert not caller.admits("PANO", "127.0.0.9")
    assert not caller.admits("OTHER", "127.0.0.2")


def test_by_default_nothing_is_open_to_others(station):
    station.state.mkdir(0o755)
    identifier = station.start().upload(xray()).json()["id"]
    sockets = psutil.Process(station.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"] * 2
    assert [p for p in (station.state, *station.state.iterdir()) if p.stat().st_mode & 0o77] == []

    description = station.http.get("/openapi.json").json()
    assert "post" in description["paths"]["/api/images"]
    routes = [("get", "/"), ("get", "/openapi.json")]
    routes += [(verb, path) for path, verbs in description["paths"].items() for verb in verbs]
    for verb, path in routes:
        path = path.format(identifier=identifier, action="retry")
        for headers, status in (
            ({"Authorization": ""}, 401),
            ({"Authorization": b"Bearer \xe9"}, 401),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Host": "clinic.invalid"}, 403),
        ):
            answer = station.http.request(verb, path, headers=headers)
            assert answer.status_code == status
            assert "access-control-allow-origin" not in answer.headers
    assert station.http.get("/docs").status_code == 404


def test_only_listed_callers_may_store_and_the_page_can_use_tls(station):
    cert, key = station.home / "cert.pem", station.home / "key.pem"
    run(
        *(program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=s"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key),
    )
    trust = ssl.create_default_context(cafile=cert)
    allow = ["PANO@127.0.0.1", "FAR@127.0.0.2"]
    station.start(trust, tls_cert="cert.pem", tls_key="key.pem", allow=allow)
    acknowledged = [station.store(xray(), "-aet", title) for title in ("PANO", "FAR", "OTHER")]
    assert acknowledged == [True, False, False]
    assert station.settled(1)[0]["unit"] == "PANO"
    with pytest.raises(httpx.TransportError):
        station.http.get(station.url.replace("https", "http"))


def test_an_image_past_the_limit_is_refused_and_a_large_one_is_not(station):
    station.start()
    connection = http.client.HTTPConnection(station.url.removeprefix("http://"))
    headers = {"Content-Length": MAX_BYTES + 1}
    connection.request("POST", f"/api/images?token={station.token}", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
    assert not station.store(dicom(np.zeros((12_000, 12_000), np.uint16)))
    assert station.store(dicom(np.zeros((2000, 4000), np.uint16)))
    assert station.settled(1)[0]["state"] != "set_aside"
