import asyncio
import itertools
import json
import re
import socket

import grpc
import numpy as np
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

import cuspid
from cuspid import AsyncClient, Client, Failure, Report
from saving import PATIENT, dicom, twelve_bit


def wire_call(address, **contents):
    """As a C# or C++ workstation would, with nothing but Triton's stubs."""
    request = service_pb2.ModelInferRequest(model_name="panoramic")
    for name, content in contents.items():
        request.inputs.add(name=name, datatype="BYTES", shape=[1]).contents.bytes_contents.append(
            content
        )
    with grpc.insecure_channel(address) as channel:
        response = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request, 30)
    return json.loads(response.raw_output_contents[0][4:])


def test_a_path_bytes_and_an_array_give_one_report(client, phantom, phantom_png, tmp_path):
    (path := tmp_path / "SCAN").write_bytes(phantom_png)

    from_path = client.analyze(path)

    assert from_path.source == str(path)
    for image in (phantom_png, bytearray(phantom_png), phantom, np.dstack([phantom] * 3)):
        assert client.analyze(image) == from_path.model_copy(update={"source": None})


def test_an_image_over_grpcs_default_limit_is_analysed(client, phantom):
    data = dicom(twelve_bit(phantom).repeat(2, 0).repeat(2, 1))

    assert len(data) > 8 * 2**20
    assert client.analyze(data).image.width == 3200


def test_stock_stubs_are_enough(server, client, phantom_png):
    assert Report(**wire_call(server.address, IMAGE=phantom_png)) == client.analyze(phantom_png)


@pytest.mark.parametrize(
    ("contents", "code"),
    [
        ({"IMAGE": b"text"}, "unreadable_image"),
        ({"IMAGE": b"text", "OPTIONS": b'{"min_score": 7}'}, "invalid_options"),
        ({"IMAGE": b"text", "OPTIONS": b"\xff"}, "invalid_options"),
    ],
)
def test_bad_input_on_the_wire(server, contents, code):
    with pytest.raises(grpc.RpcError) as raised:
        wire_call(server.address, **contents)

    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert re.match(rf"(in ensemble '\w+', )*{code}: ", raised.value.details())


def test_errors_say_what_to_do_and_hold_no_patient_data(client, server, phantom, tmp_path):
    with pytest.raises(cuspid.UnreadableImage, match="No such file") as missing:
        client.analyze(tmp_path / f"{PATIENT}.dcm")
    with pytest.raises(cuspid.UnreadableImage, match="Export the image again") as cut:
        client.analyze(dicom(phantom)[:9000])
    with pytest.raises(cuspid.UnreadableImage, match="shape"):
        client.analyze(np.zeros((3, 800, 1600)))
    with pytest.raises(cuspid.InvalidOptions, match="min_score"):
        client.analyze(phantom, min_score=2)
    with pytest.raises(cuspid.ModelMissing, match="cuspid train"):
        client.analyze(b"never looked at", study="sinus")

    assert PATIENT not in f"{missing.value} {cut.value} {server.last_words()}"


def test_no_server(phantom_png):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            Client(f"127.0.0.1:{closed.getsockname()[1]}") as client,
            pytest.raises(cuspid.ServerUnavailable, match="cuspid serve"),
        ):
            client.analyze(phantom_png)


def test_a_stalled_server_meets_the_deadline(server, phantom_png):
    from cuspid.bench.memory import local_server

    triton = local_server(server.address)
    triton.suspend()
    try:
        with (
            Client(server.address, timeout_s=0.3) as client,
            pytest.raises(cuspid.DeadlineExceeded),
        ):
            client.analyze(phantom_png)
    finally:
        triton.resume()


def test_a_proxy_in_the_environment_is_not_used(server, phantom_png, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        with Client(server.address.replace("127.0.0.1", "localhost"), timeout_s=5) as client:
            assert client.analyze(phantom_png).study == "panoramic"


def test_analyze_many_reads_only_a_little_ahead(client, phantom_png):
    taken = itertools.count()
    endless = (phantom_png for _ in taken)

    results = list(itertools.islice(client.analyze_many(endless, in_flight=3), 4))

    assert [type(each) for each in results] == [Report] * 4
    assert next(taken) <= 4 + 3


def test_the_async_client_answers_as_the_blocking_one(server, client, phantom_png):
    waiting = AsyncClient(server.address)

    async def use():
        async with waiting:
            with pytest.raises(cuspid.UnreadableImage):
                await waiting.analyze(b"")
            return [each async for each in waiting.analyze_many([phantom_png, b"x"] * 3)]

    results = asyncio.run(use())

    assert results[::2] == [client.analyze(phantom_png)] * 3
    assert {type(each) for each in results[1::2]} == {Failure}
