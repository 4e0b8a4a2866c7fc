"""Whatever breaks, an acknowledged image ends with exactly one result."""

import contextlib
import os
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import psutil
import pytest

from cuspid_deploy.embedded import EmbeddedServer
from cuspid_ensemble.report import Failure
from cuspid_station.analysis import ATTEMPTS
from cuspid_station.database import SPOOL_FILE, InvalidState
from cuspid_station.exposure import Judgement
from running import cuspid
from station.examples import REPORT, add, add_analysed, spool_in, xray
from station.peers import free_port, until

IMAGES, KILLS = 200, 20


@pytest.fixture
def own_server(bundled):
    with EmbeddedServer([bundled]) as running:
        yield running


def family(pid):
    return psutil.Process(pid).children(recursive=True)


def triton_below(pid):
    return next(each for each in family(pid) if each.name() == "tritonserver")


def test_200_images_and_20_kills(station, orthanc, own_server):
    chance = random.Random(6)
    orthanc.start()
    station.start(server=own_server.address, pacs=orthanc.address)

    def acknowledged(number, image):
        if number % 3 == 0:
            return station.store(image)
        if number % 3 == 1:
            return (station.watch / f"{number}.dcm").write_bytes(image)
        with contextlib.suppress(httpx.TransportError):
            return station.upload(image).status_code == 202

    def send(numbers):
        for number in numbers:
            until(partial(acknowledged, number, xray(PatientID=f"P{number}")))

    def supervise():
        """As a service manager would, whatever ended the server."""
        if not own_server.running:
            own_server.stop()
            own_server.launch()
            own_server.wait_until_ready()

    victims = chance.sample(["server"] * 3 + ["station"] * (KILLS - 3), KILLS)
    with ThreadPoolExecutor(1) as unit:
        for turn, victim in enumerate(victims):
            sending = unit.submit(send, range(turn, IMAGES, KILLS))
            time.sleep(chance.uniform(0.05, 1.5))
            if victim == "station":
                station.kill()
                station.start()
            else:
                triton_below(own_server.pid).kill()
                until(lambda: not own_server.running)
            supervise()
            if turn in (6, 9):
                (orthanc.stop if turn == 6 else orthanc.start)()
            sending.result()

    supervise()
    today = station.settled(IMAGES, limit_s=300)
    assert {each["patient_id"] for each in today} == {f"P{n}" for n in range(IMAGES)}
    assert {each["state"] for each in today} == {"analysed"}
    assert len({each["source"] for each in station.results()}) == IMAGES
    assert len([p for p in station.out.iterdir() if "sqlite" not in p.name]) == 2 * IMAGES
    assert len(orthanc.instances()) == 3 * IMAGES
    assert len(orthanc.http.get("/studies").json()) == IMAGES


def test_the_embedded_server_is_replaced_when_it_dies_or_stalls(station):
    del station.settings["server"]
    station.start(timeout_s=4)
    for count, harm in enumerate((psutil.Process.kill, psutil.Process.suspend), start=1):
        harm(triton_below(station.process.pid))
        station.upload(xray())
        assert station.settled(count, limit_s=120)[0]["state"] == "analysed"
    others = family(station.process.pid)
    station.process.terminate()
    assert station.process.wait() == 0
    assert psutil.wait_procs(others, 10)[1] == []


def test_a_full_disk_is_refused_and_loses_nothing(station):
    station.start()
    assert station.store(xray())
    station.settled(1)
    # Past this limit writes fail in the kernel, as on a full disk.
    process, image = psutil.Process(station.process.pid), xray()
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    log_size = os.path.getsize(station.state / f"{SPOOL_FILE}-wal")
    process.rlimit(psutil.RLIMIT_FSIZE, (log_size + 200_000, usual[1]))
    assert not station.store(image)
    assert station.upload(image).status_code == 507
    (station.watch / "kept.dcm").write_bytes(xray())
    time.sleep(1)
    assert len(station.board()["today"]) == 1
    assert "disk" in station.board()["alerts"]

    process.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert station.store(image)
    assert {each["state"] for each in station.settled(3)} == {"analysed"}
    assert station.board()["alerts"] == {}


def test_the_reserve_is_kept_free(station):
    assert station.start(reserve_mb=10**9).upload(xray()).json()["error"]["code"] == "disk_full"


def test_an_image_that_keeps_ending_the_station_is_set_aside_and_blocks_nothing(station):
    with spool_in(station.state) as spool:
        identifier = add(spool, xray(), received=time.time() - 1)
        for _ in range(ATTEMPTS):
            assert spool.claim(60, retries=True).id == identifier
            spool.release_claims()
    station.start().upload(xray())
    assert [each["state"] for each in station.settled(2)] == ["analysed", "set_aside"]
    assert [each["id"] for each in station.board()["set_aside"]] == [identifier]
    station.http.post(f"/api/exposures/{identifier}/retry")
    assert {each["state"] for each in station.settled(2)} == {"analysed"}
    assert ["error" in each for each in station.results()] == [False, False]


def test_a_result_that_cannot_be_written_stays_due_and_blocks_no_other(station):
    (station.watch / "blocked").mkdir()
    (station.watch / "blocked" / "scan.dcm").write_bytes(xray())
    station.out.mkdir()
    (station.out / "blocked").touch()
    station.start()
    until(lambda: "out" in station.board()["alerts"])
    station.upload(xray())
    until(lambda: station.results() and station.board()["backlog"] == {"out": 1})
    assert "out" in station.board()["alerts"]
    (station.out / "blocked").unlink()
    station.settled(2)
    assert len(station.results()) == 2


def test_images_expire_only_after_delivery(station, orthanc):
    station.start(pacs=orthanc.address, keep_days=0.3 / 86_400)
    identifier = station.upload(image := xray()).json()["id"]
    until(lambda: "pacs" in station.board()["alerts"])
    time.sleep(1)
    assert station.detail(identifier)["state"] == "analysed"
    orthanc.start()
    until(lambda: station.board()["today"] == [])
    assert len(orthanc.instances()) == 3
    assert station.upload(image).json()["id"] == identifier
    assert station.board()["today"] == []


def test_expiry_erases_the_patient_and_keeps_what_the_audit_needs(tmp_path):
    with spool_in(tmp_path) as spool:
        spool.judge(add_analysed(spool, xray()), Judgement(grade="N"))
        waiting = add(spool, xray(PatientName="W", PatientID="W"))
        aside = spool.get(add(spool, xray(PatientName="S", PatientID="S")))
        spool.finish(aside, "set_aside", Failure(error={"code": "x", "message": ""}), ())
        spool.expire(time.time() + 1)
        assert {each.id for each in spool.since(0)} == {waiting, aside.id}
        expired = next(spool.between(0, time.time()))
        assert (expired.judgement.grade, expired.report.quality) == ("N", REPORT.quality)
        stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"Example" not in stored
    assert b"ID-4711" not in stored


def test_a_newer_or_damaged_spool_is_left_as_it_is(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / SPOOL_FILE)) as newer:
        newer.execute("PRAGMA user_version = 2")
    for content in ((tmp_path / SPOOL_FILE).read_bytes(), b"damaged" * 100):
        (tmp_path / SPOOL_FILE).write_bytes(content)
        with pytest.raises(InvalidState), spool_in(tmp_path):
            pass
        assert (tmp_path / SPOOL_FILE).read_bytes() == content


def test_a_second_station_on_the_same_state_or_port_is_refused(station):
    station.start()
    command = ("station", "--config", station.home / "station.toml")
    assert "Another station" in cuspid(*command, "--dicom-port", free_port(), status=1).stderr
    assert "--dicom-port" in cuspid(*command, "--state", station.home / "other", status=1).stderr
