"""Starting from a bad release, overload, stopping, and losing one server of two."""

import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import psutil
import pytest

from cuspid import Client, ServerBusy
from cuspid.endpoints import Endpoints
from cuspid.synthetic import synthetic_input
from cuspid.wire import Call
from cuspid_deploy.binary import find_binary
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.gate import WIDTH
from cuspid_deploy.prepare import ready_here
from cuspid_ensemble.release import Release
from cuspid_ensemble.study import STUDIES
from cuspid_export.repository import with_settings
from running import COMMAND, Serving, cuspid, eventually
from saving import png


@pytest.fixture(scope="module")
def small(phantom):
    return png(phantom[::2, ::2])


def count(client, model):
    return client.triton.get_inference_statistics(model).model_stats[0].inference_count


def test_a_release_that_does_not_load_gives_way_and_a_stop_loses_nothing(bundled, small, tmp_path):
    with_settings(bundled, tmp_path)
    (with_settings(bundled, tmp_path).folder("yolo") / "model.py").write_text("import nothing")

    # As in NVIDIA's container, the server is a program on the path.
    wheel = find_binary(tmp_path, engines=False, network=False)
    libraries = f"LD_LIBRARY_PATH={wheel.environment['LD_LIBRARY_PATH']}"
    (program := tmp_path / "tritonserver").touch(0o700)
    program.write_text(f'#!/bin/sh\nexec {shlex.join(["env", libraries, *wheel.command])} "$@"')
    container = {"PATH": f"{tmp_path}:{os.defpath}", "NVIDIA_TRITON_SERVER_VERSION": "26.12"}
    serving = Serving(tmp_path, "--models", tmp_path, **container)

    with serving, Client(serving.address) as client:
        assert serving.child(f"--backend-directory={tmp_path}")
        assert client.analyze(small).models["yolo"].version == "1"
        assert serving.metrics()["cuspid_server_release_rejected", "panoramic"] == 1

        # What is in flight at a SIGTERM is answered, without the client's retries.
        request, results = Call(Endpoints("a:1", 1, None), {}).request(small), SimpleQueue()
        for _ in range(40):
            client.triton.async_infer(**request, callback=lambda result, error: results.put(error))
        assert results.get(timeout=60) is None
        serving.process.terminate()
        assert [results.get(timeout=60) for _ in range(39)] == [None] * 39
        assert serving.process.wait() == 0


def test_a_release_that_keeps_ending_its_worker_is_given_up(bundled, small, tmp_path):
    with_settings(bundled, tmp_path)
    with (with_settings(bundled, tmp_path).folder("report") / "model.py").open("a") as file:
        file.write("import os; TritonPythonModel.run = lambda *_: os._exit(1)")

    with Serving(tmp_path, "--models", tmp_path) as serving, Client(serving.address) as client:
        assert client.analyze(small).models["yolo"].version == "1"


def test_with_no_release_to_go_back_to_it_says_what_is_damaged(bundled, tmp_path):
    os.truncate(with_settings(bundled, tmp_path).folder("teeth") / "model.onnx", 1000)

    assert "is damaged" in cuspid("serve", "--port=0", "--models", tmp_path, status=1).stderr


def test_a_build_for_another_target_is_checked_once_and_cached(bundled, tmp_path):
    release = Release(tmp_path, "panoramic", with_settings(bundled, tmp_path).number)
    bundled.manifest.model_copy(update={"target": "tensorrt"}).save(release.manifest_file)

    built = ready_here(release, "cpu")

    assert all(built.build(name).verified for name in release.cards)
    assert ready_here(release, "cpu") == built != release


def test_every_study_is_watched_and_examined(trained, tmp_path):
    pair = synthetic_input("periapical")
    with Serving(tmp_path, "--models", trained / "models") as serving:
        with Client(serving.address, timeout_s=120) as client:
            expected = client.analyze(pair, study="periapical")
            serving.child("periapical_1_report").suspend()
            assert client.analyze(pair, study="periapical") == expected
        said, metrics = cuspid("doctor", "--server", serving.address).stdout, serving.metrics()

    assert all(f"{each} (models" in said for each in STUDIES)
    assert all(metrics["cuspid_server_release", each] == 1 for each in STUDIES)
    assert serving.log.read_text().count("Restarting") == 1


def test_behind_a_slow_step_requests_are_refused_and_do_not_pile_up(faulty, small, tmp_path):
    release, order = faulty(tmp_path)
    first, limit = release.model_name("preprocess"), release.manifest.serving.queue_limit
    request, results = Call(Endpoints("a:1", 1, None), {}).request(small), SimpleQueue()

    def send(number):
        for _ in range(number):
            client.triton.async_infer(**request, callback=lambda result, error: results.put(error))

    with EmbeddedServer([release]) as server, server.client() as client:
        order("hang")
        send(WIDTH + 8)
        eventually(lambda: count(client, first) >= WIDTH)
        send(limit)
        assert "maximum queue size" in str(results.get(timeout=60))
        with pytest.raises(ServerBusy):
            client.analyze(small, timeout_s=1)
        assert count(client, first) <= WIDTH + 1

        order("none")
        eventually(lambda: count(client, "panoramic") >= WIDTH + 8)


def test_two_servers_share_1000_images_and_one_is_killed(server, client, bundled, small, tmp_path):
    (tmp_path / "scan").write_bytes(small)
    (folder := tmp_path / "in").mkdir()
    for number in range(1000):
        os.link(tmp_path / "scan", folder / f"{number:03}.png")
    expected = client.analyze(small)

    with EmbeddedServer([bundled]) as other, other.client() as watcher:
        (triton,) = psutil.Process(other.pid).children()
        both = f"{other.address},{server.address}"

        # One that freezes closes no connection, and is left all the same.
        with Client(both) as spread:
            assert [spread.analyze(small) for _ in range(4)] == [expected] * 4
            assert count(watcher, "panoramic") == 2
            triton.suspend()
            assert spread.analyze(small) == expected
            triton.resume()

        command = [*COMMAND, "analyze", folder, "--json", "--in-flight=6", "--server", both]
        with ThreadPoolExecutor(1) as pool:
            batch = pool.submit(subprocess.run, command, capture_output=True, check=True)
            eventually(lambda: count(watcher, "panoramic") > 50 or batch.done())
            assert not batch.done()
            triton.kill()

    reports = list(map(type(expected).model_validate_json, batch.result().stdout.splitlines()))
    sources = map(str, sorted(folder.iterdir()))
    assert reports == [expected.model_copy(update={"source": each}) for each in sources]
