"""Every address that any process of ours connects or sends to, as the kernel sees it."""

import re

import psutil
import pytest

from cuspid_ensemble import offline
from running import COMMAND, Serving, tool
from station import peers
from station.examples import xray

STRACE = ["strace", "-fqq", "--seccomp-bpf", "-s0", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """A command's prefix. The user has opted out of nothing."""
    tool("strace", "-V")
    for name in offline._SETTINGS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    trace = tmp_path / "trace"
    yield [*STRACE, "-A", "-o", trace]
    # A connection to port 0 sends nothing: the C library ranks its own addresses that way.
    seen = re.findall(r'port=htons\(([1-9]\d*)\)[^}]*?"([^"]+)"', trace.read_text())
    assert seen
    assert {host.removeprefix("::ffff:") for _, host in seen} <= {"127.0.0.1", "::1"}
    assert "53" not in {port for port, _ in seen}  # A resolver on loopback passes questions on.


def test_exporting_and_analysing_stay_on_loopback(watched, phantom_png, tmp_path):
    (scan := tmp_path / "scan.png").write_bytes(phantom_png)

    tool(*watched, *COMMAND, "export", "--precision=fp32", "--out", tmp_path / "models")
    said = tool(*watched, *COMMAND, "analyze", scan, "--json", "--models", tmp_path / "models")

    assert '"tooth":38' in said


def test_serving_the_station_and_the_doctor_stay_on_loopback(watched, tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "COMMAND", [*watched, *COMMAND])
    pacs = peers.Orthanc(tmp_path / "pacs").start()
    with Serving(tmp_path, before=watched) as serving:
        station = peers.Station(tmp_path, server=serving.address, pacs=pacs.address)
        try:
            assert station.start().store(xray())
            assert station.settled(1)[0]["state"] == "analysed"
            assert serving.metrics()
            said = tool(*watched, *COMMAND, "doctor", "--config", tmp_path / "station.toml")
            assert "ok      PACS echo" in said
        finally:
            pacs.stop()
            for tracer in filter(None, (station.process, serving.process)):
                for traced in psutil.Process(tracer.pid).children():
                    traced.kill()
                tracer.wait()
