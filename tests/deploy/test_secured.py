"""One supervised server with mutual TLS: who gets in, how it heals, and what it shows."""

import asyncio
import json
import re
from pathlib import Path

import psutil
import pytest
from tritonclient.utils import InferenceServerException

from cuspid import AsyncClient, Client, InvalidCertificate, ServerUnavailable
from running import cuspid, eventually, json_lines, samples, tool
from station.examples import xray
from station.peers import Station

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def trusted(secured, certificates):
    with Client(secured.address, tls=certificates["workstation"], timeout_s=90) as client:
        client.fingerprint()
        yield client


def restarts(secured):
    counted = secured.metrics().items()
    return {key[1]: n for key, n in counted if key[0] == "cuspid_server_restarts_total"}


def test_a_workstation_gets_in_by_every_way(secured, certificates, trusted, phantom_png, tmp_path):
    async def ask():
        async with AsyncClient(secured.address, tls=certificates["workstation"]) as client:
            return await client.analyze(phantom_png)

    (tmp_path / "scan").write_bytes(phantom_png)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUSPID_TLS", str(certificates["expiring"]))
        done = cuspid("analyze", tmp_path / "scan", "--json", "--server", secured.address)

    assert asyncio.run(ask()) == trusted.analyze(phantom_png)
    assert len(json_lines(done)[0]["findings"]) == 2
    assert "is valid only until" in done.stderr


@pytest.mark.parametrize("who", ["nobody", "foreign", "expired", "workstation"])
def test_triton_itself_refuses_all_but_the_clinics_own(secured, certificates, who):
    """With Triton's stock client, so that none of our own checks can do the refusing."""
    from tritonclient.grpc import InferenceServerClient

    files = {"root_certificates": certificates["server"] / "ca.crt"}
    if folder := certificates.get(who):
        files |= {"private_key": folder / "tls.key", "certificate_chain": folder / "tls.crt"}
    with InferenceServerClient(secured.address, ssl=True, **files) as stock:
        if who == "workstation":
            assert stock.is_server_live(client_timeout=30)
            with pytest.raises(InferenceServerException, match="restricted"):
                stock.unload_model("panoramic")
        else:
            with pytest.raises(InferenceServerException, match="UNAVAILABLE"):
                stock.is_server_live(client_timeout=30)


@pytest.mark.parametrize(
    ("who", "error", "words"),
    [("plain", ServerUnavailable, "With TLS"), ("expired", InvalidCertificate, "expired on")],
)
def test_a_refused_client_learns_why(secured, certificates, who, error, words):
    with (
        Client(secured.address, tls=certificates.get(who)) as client,
        pytest.raises(error, match=words),
    ):
        client.fingerprint()


def test_triton_has_no_http_but_its_metrics(secured):
    sockets = secured.child("bin/tritonserver").net_connections()

    assert len([each for each in sockets if each.status == psutil.CONN_LISTEN]) == 2
    assert secured.get("/v2/health/live").status_code == 404


@pytest.mark.parametrize(
    ("harm", "fault"),
    [
        (lambda server: server.child("_yolo").kill(), "died"),
        (lambda server: server.child("bin/tritonserver").kill(), "died"),
        (lambda server: server.order("hang"), "hung"),
    ],
)
def test_a_client_rides_through(secured, trusted, phantom_png, harm, fault):
    expected, before = trusted.analyze(phantom_png), restarts(secured)

    harm(secured)

    assert trusted.analyze(phantom_png) == expected
    eventually(lambda: secured.get("/ready").status_code == 200)
    assert restarts(secured) == before | {fault: before[fault] + 1}


def test_so_does_a_clients_very_first_request(secured, certificates, phantom_png):
    eventually(lambda: secured.get("/ready").status_code == 200)
    secured.order("hang")

    with Client(secured.address, tls=certificates["workstation"], timeout_s=90) as new:
        assert new.analyze(phantom_png).findings


def test_a_wrong_answer_is_noticed_with_no_client_there(secured, trusted, phantom_png):
    secured.order("lie")

    eventually(lambda: restarts(secured)["wrong_answer"])
    assert {each.tooth for each in trusted.analyze(phantom_png).findings} == {38, 48}


def test_a_worker_that_is_only_slow_is_left_alone(secured, trusted, phantom_png):
    eventually(lambda: secured.get("/ready").status_code == 200)
    before = restarts(secured)
    secured.order("labour")

    assert trusted.analyze(phantom_png).findings
    assert restarts(secured) == before


def test_the_rules_dashboard_and_chart_use_metrics_that_exist(secured, certificates, tmp_path):
    station = Station(tmp_path, server=secured.address, server_tls=str(certificates["expiring"]))
    try:
        station.start().upload(xray())
        assert station.settled(1)[0]["state"] == "analysed"
        text = station.http.get("/metrics").text
    finally:
        station.kill()

    tool("promtool", "check", "metrics", input=text)
    assert "Example" not in text
    found = samples(text) | secured.metrics()
    assert found["cuspid_station_exposures_total",] == 1
    assert found["cuspid_station_fault", "client certificate"] == 1
    assert found["cuspid_server_release", "panoramic"] == found["cuspid_server_ready",] == 1
    files = (
        "monitoring/alerts.yml",
        "monitoring/grafana/dashboard.json",
        "helm/templates/scaling.yaml",
    )
    used = re.findall(r"\b(?:nv|cuspid)_\w+", "".join((DEPLOY / f).read_text() for f in files))
    names = set(re.findall(r"^\w+", text + secured.get("/metrics").text, re.M))
    assert set(used) - names <= {"nv_gpu_utilization"}


def test_the_doctor_says_what_is_wrong_and_how_to_fix_it(secured, certificates, faulty, tmp_path):
    def examine(*options, status):
        done = cuspid("doctor", "--json", "--server", secured.address, *options, status=status)
        return {each["check"]: each for each in json_lines(done)}

    found = examine("--tls", certificates["expiring"], status=0)
    assert {name: each["status"] for name, each in found.items()} == {
        **dict.fromkeys(("driver", "shared memory", "disk", "model checksums"), "ok"),
        "certificate": "warning",
        "known answer": "ok",
    }
    assert "finds what was drawn" in found["known answer"]["detail"]

    release, _ = faulty(tmp_path)
    manifest = json.loads(release.manifest_file.read_text()) | {"target": "tensorrt"}
    release.manifest_file.write_text(json.dumps(manifest))
    (release.folder("yolo") / "model.onnx").write_bytes(b"damaged")
    pacs = f"PACS@{secured.address}"  # It is there, and speaks no DICOM.
    options = ("--tls", certificates["expired"], "--models", release.repository, "--pacs", pacs)
    failed = [each for each in examine(*options, status=1).values() if each["status"] == "failed"]
    checks = {"certificate", "model checksums", "PACS echo", "known answer"}
    assert {each["check"] for each in failed} - {"driver"} == checks
    assert all(each["fix"] for each in failed)
