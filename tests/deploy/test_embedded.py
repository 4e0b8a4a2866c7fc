import os
import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import psutil
import pytest
from tritonclient.utils import InferenceServerException

from cuspid import Client, ServerUnavailable
from cuspid.endpoints import Endpoints
from cuspid.wire import Call
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_ensemble.release import Fusion, Release
from cuspid_export.repository import roll_back, with_settings
from running import Serving, eventually


@pytest.fixture
def serving(bundled, tmp_path):
    """`cuspid serve` on a repository of its own, whose path is awkward."""
    with_settings(bundled, repository := tmp_path / "Praxis Müller")
    with Serving(tmp_path, "--models", repository) as running:
        yield running.process, running.address, repository, running.log


def test_it_has_one_socket_and_that_is_on_loopback(server):
    family = psutil.Process(server.pid).children(recursive=True)
    sockets = [each for process in family for each in process.net_connections()]

    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert [f"{ip.removeprefix('::ffff:')}:{port}" for ip, port in listening] == [server.address]
    assert all(each.raddr.ip.endswith("127.0.0.1") for each in sockets if each.raddr)


def test_it_runs_under_the_policy_that_keeps_its_batcher_awake(server):
    (triton,) = psutil.Process(server.pid).children()

    assert os.sched_getscheduler(triton.pid) == os.SCHED_BATCH


def test_shared_memory_and_model_control_are_closed(client):
    for call in (
        client.triton.get_system_shared_memory_status,
        lambda: client.triton.unload_model("panoramic"),
    ):
        with pytest.raises(InferenceServerException, match="restricted"):
            call()


def test_a_taken_port_is_named(bundled):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ServerUnavailable, match=f"Port {port} is taken"):
            EmbeddedServer([bundled], port).__enter__()


def test_even_sigkill_leaves_no_process_file_or_shared_memory(serving):
    process, _, _, log = serving
    family = psutil.Process(process.pid).children(recursive=True)
    folder = Path(family[0].cwd())
    assert "panoramic: " in log.read_text()
    assert list(Path("/dev/shm").glob(f"{folder.name}*"))

    process.kill()

    eventually(lambda: not any(each.is_running() for each in family[1:]) and not folder.exists())
    assert not list(Path("/dev/shm").glob(f"{folder.name}*"))


def test_new_releases_and_rollbacks_fail_no_request(serving, phantom_png, tmp_path):
    _, address, repository, log = serving
    versions, stop = [], Event()

    def keep_asking():
        # Not through the client's retries, which would hide a gap.
        call = Call(Endpoints(address, 30, None), {})
        with Client(address) as client:
            while not stop.wait(0.02):
                result = client.triton.infer(**call.request(phantom_png))
                versions.append(call.report(result, b"").models["yolo"].version)

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            eventually(lambda: versions)
            first = Release.current(repository, "panoramic")
            second = with_settings(first, repository, fusion=Fusion(threshold=0.1))
            eventually(lambda: versions[-1] == "2" or asking.done())
            roll_back(repository, "panoramic")
            eventually(lambda: versions[-1] == "1" or asking.done())

            shutil.copytree(repository, tmp_path / "copy")
            broken = Release(tmp_path / "copy", "panoramic", second.number)
            os.truncate(broken.folder("yolo") / "model.onnx", 1000)
            with_settings(broken, repository)
            eventually(lambda: "Release 3 of panoramic is not served" in log.read_text())

            # This one loads and passes its checksums, and fails only when it is asked.
            failing = with_settings(first, tmp_path / "failing")
            for _ in range(3):
                failing = with_settings(failing, tmp_path / "failing")
            with (failing.folder("report") / "model.py").open("a") as file:
                file.write("TritonPythonModel.run = None")
            for folder in failing.model_folders():
                folder.rename(repository / folder.name)
            shutil.copy(tmp_path / "failing" / "panoramic" / "config.pbtxt", tmp_path)
            (tmp_path / "config.pbtxt").replace(repository / "panoramic" / "config.pbtxt")
            eventually(lambda: "Release 4 of panoramic is not served" in log.read_text())
        finally:
            stop.set()
    asking.result()

    assert re.fullmatch("1+[12]*2+[12]*1+", "".join(versions))
    assert "Restarting" not in log.read_text()


def test_requests_that_clients_give_up_on_do_not_bring_it_down(server, client, phantom_png):
    with Client(server.address) as hasty:
        for turn in range(60):
            hasty.try_analyze(phantom_png, timeout_s=0.003 + turn % 12 * 0.001)
            time.sleep(0.02)

    assert client.analyze(phantom_png).findings
    assert server.running
