"""Starting from a bad release, overload, stopping, and losing one server of two."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import psutil
import pytest

from cuspid import Client, ServerBusy
from cuspid.endpoints import Endpoints
from cuspid.wire import Call
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.gate import WIDTH
from cuspid_export.repository import with_settings
from running import COMMAND, Serving, cuspid, eventually
from saving import png


@pytest.fixture(scope="module")
def small(phantom):
    return png(phantom[::2, ::2])


def count(client, model):
    return client.triton.get_inference_statistics(model).model_stats[0].inference_count


def test_a_release_that_does_not_load_gives_way_to_the_one_before(bundled, small, tmp_path):
    with_settings(bundled, tmp_path)
    (with_settings(bundled, tmp_path).folder("yolo") / "model.py").write_text("import nothing")

    with Serving(tmp_path, "--models", tmp_path) as serving, Client(serving.address) as client:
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


def test_with_no_release_to_go_back_to_it_says_what_is_damaged(bundled, tmp_path):
    os.truncate(with_settings(bundled, tmp_path).folder("teeth") / "model.onnx", 1000)

    assert "is damaged" in cuspid("serve", "--port=0", "--models", tmp_path, status=1).stderr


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
