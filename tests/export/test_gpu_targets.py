"""What can be shown of the GPU targets without a GPU, and the tests that need one.

TensorRT for RTX builds engines on any machine, with nearly the same API, but cannot run them here.
"""

import shutil
import sys
from importlib.util import find_spec

import onnx
import pytest
import torch
from google.protobuf import text_format
from onnx import TensorProto, numpy_helper
from tritonclient.grpc import model_config_pb2 as schema

import checkpoints
from cuspid import Client
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.prepare import ready_here, release_of
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Card, Labeller
from cuspid_ensemble.errors import ServerUnavailable
from cuspid_ensemble.runtimes.cpu import CpuNetwork
from cuspid_ensemble.runtimes.gpu import gpu_name
from cuspid_ensemble.runtimes.torch_graph import TorchGraph
from cuspid_ensemble.study import PANORAMIC, STUDIES
from cuspid_export import engine
from cuspid_export.export import Order, export, is_ready, rebuild
from cuspid_export.parity import breaches, measure_parity
from cuspid_export.precision import simplified, to_fp16, to_int8
from cuspid_export.samples import Samples
from cuspid_export.sources.detect import bring_in
from cuspid_export.sources.source import Source
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.intraoral.network import ACTIVATIONS, Conditions, Options
from trained import SMALL

needs_gpu = pytest.mark.skipif(not gpu_name(), reason="no NVIDIA GPU")
without_gpu = pytest.mark.skipif(bool(gpu_name()), reason="there is a GPU")
HAS_TENSORRT = bool(find_spec("tensorrt"))


@pytest.fixture(scope="module")
def trt():
    with pytest.MonkeyPatch.context() as patch:
        if not HAS_TENSORRT:
            patch.setitem(sys.modules, "tensorrt", pytest.importorskip("tensorrt_rtx"))
        yield engine.tensorrt()


@pytest.fixture(scope="module")
def samples():
    return Samples.gather((), PANORAMIC)


@pytest.fixture(scope="module", params=["yolo", "rtdetr", "teeth", "quality"])
def network(request, bundled, samples):
    card, path = bundled.cards[request.param], bundled.folder(request.param) / "model.onnx"
    pixels = samples.on(card.canvas)
    return card, simplified(path), pixels, CpuNetwork(path, exact=True)(pixels)


@pytest.fixture(scope="module")
def engines(trt, bundled, tmp_path_factory):
    return export(Order("panoramic", "tensorrt", bundled), tmp_path_factory.mktemp("engines"))


def in_torch(model):
    graph = TorchGraph(model, torch.device("cpu"))

    def run(pixels):
        pixels = torch.from_numpy(pixels)
        return graph.specialise(torch.zeros_like(pixels))(pixels).numpy()

    return run


def tensors_of(graph):
    """As TensorRT gives them to the engine. Loading the engine itself would need a GPU."""
    _builder, network, _parser = engine.parse(graph)
    assert network.num_inputs == network.num_outputs == 1
    ends = network.get_input(0), network.get_output(0)
    return {each.name: (each.dtype, tuple(each.shape)) for each in ends}


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_every_bundled_graph_builds(trt, network, precision, tmp_path):
    card, model, pixels, _ = network
    onnx.save(to_int8(model, pixels[:1]) if precision == "int8" else model, tmp_path / "graph.onnx")

    assert len(engine.build_engine(tmp_path / "graph.onnx", card)) > 10**6


def test_fp16_is_in_the_graph_but_not_in_the_sensitive_layers(network):
    graph = onnx.shape_inference.infer_shapes(to_fp16(network[1]), strict_mode=True).graph
    kinds = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}

    def halves(*ops):
        return [kinds[n.output[0]] == TensorProto.FLOAT16 for n in graph.node if n.op_type in ops]

    assert sum(halves("Conv", "MatMul")) > 0.8 * len(halves("Conv", "MatMul"))
    assert not any(halves("LayerNormalization", "Softmax", "GridSample", "Log", "TopK", "Sub"))
    assert kinds["output"] == TensorProto.FLOAT


def test_int8_is_symmetric(network):
    graph = to_int8(network[1], network[2][:1]).graph
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}

    zeros = [values[node.input[2]] for node in graph.node if node.op_type == "QuantizeLinear"]

    assert len(zeros) > 50
    assert all(each.dtype == "int8" and not each.any() for each in zeros)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_cuda_targets_program_is_right_on_the_cpu(network, precision):
    card, model, pixels, expected = network
    program = in_torch(to_fp16(model) if precision == "fp16" else model)

    count = 1 if precision == "fp16" else 2  # A CPU is very slow in FP16.

    parity = measure_parity(program, pixels[:count], expected[:count], card)

    assert breaches(parity, precision) == []


@pytest.mark.parametrize("study", SMALL)
def test_the_other_studies_export_to_both_gpu_targets(study, trt, trained, tmp_path):
    base = release_of(trained / "models", study)
    ((name, card),) = base.cards.items()
    pixels = Samples.gather((), STUDIES[study]).on(card.canvas)
    expected = CpuNetwork(base.folder(name) / "model.onnx", exact=True)(pixels)

    for target in ("tensorrt", "cuda"):
        release = export(Order(study, target, base), tmp_path / target)
        assert release.build(name).precision == "fp16"

    program = in_torch(onnx.load(release.folder(name) / release.build(name).file))
    assert breaches(measure_parity(program, pixels, expected, card), "fp16") == []


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_cuda_target_runs_every_activation_before_cvapool(activation, tmp_path):
    module = FromPixels(Conditions("test_efficientnet", 2, Options(activation=activation)))
    canvas = Canvas(width=64, height=64, fit="stretch")
    source = Source("", module, canvas, Labeller(classes=("a", "b")))
    card, pixels = source.write(tmp_path), Samples.gather((), STUDIES["intraoral"]).on(canvas)

    program = in_torch(onnx.load(tmp_path / "model.onnx"))

    assert breaches(measure_parity(program, pixels, source(pixels), card), "fp32") == []


@pytest.mark.parametrize("kind", ["yolo11n", "rtdetr-l", "hugging face"])
def test_it_also_runs_other_peoples_networks(kind, samples, tmp_path):
    if kind == "hugging face":
        path = checkpoints.hugging_face_rtdetr(tmp_path / "source")
    else:
        path = checkpoints.untrained(kind, tmp_path / "source.pt")
    source = bring_in("rtdetr", path, tmp_path / "made", [])
    card = Card.load(tmp_path / "made" / "card.json")
    pixels = samples.on(card.canvas)[:2]

    program = in_torch(simplified(tmp_path / "made" / "model.onnx"))

    assert breaches(measure_parity(program, pixels, source(pixels), card), "fp32") == []


def test_engines_agree_with_their_configs(trt, engines):
    kinds = {schema.TYPE_UINT8: trt.uint8, schema.TYPE_FP32: trt.float32}
    configs = {
        path.parent.name: text_format.Parse(path.read_text(), schema.ModelConfig())
        for path in engines.repository.glob("*/config.pbtxt")
    }

    for name in engines.cards:
        config = configs[engines.model_name(name)]
        tensors = (*config.input, *config.output)
        assert (config.platform, config.optimization.cuda.graphs) == ("tensorrt_plan", True)
        assert engines.build(name).precision == "fp16"
        assert (engines.folder(name) / "model.plan").stat().st_size > 10**6
        assert tensors_of(engines.folder(name) / "model.fp16.onnx") == {
            each.name: (kinds[each.data_type], (-1, *each.dims)) for each in tensors
        }


@without_gpu
def test_an_engine_that_could_not_be_run_is_not_served_unchecked(engines):
    assert not any(engines.build(name).verified for name in engines.cards)
    assert not is_ready(engines)
    with pytest.raises(ServerUnavailable, match="--target cpu"):
        ready_here(engines)


def test_another_gpu_or_tensorrt_version_leads_to_a_rebuild(trt, engines, tmp_path, monkeypatch):
    shutil.copytree(engines.repository, tmp_path / "models")
    release = type(engines).current(tmp_path / "models", "panoramic")
    for name in release.cards:
        checked = release.build(name).model_copy(update={"verified": True})
        checked.save(release.folder(name) / "build.json")
    assert is_ready(release)

    monkeypatch.setattr(trt, "__version__", "99.0")

    assert not is_ready(release)
    assert rebuild(release, tmp_path / "cache").build("yolo").device.endswith("TensorRT 99.0")


@needs_gpu
def test_the_cuda_target_reports_what_the_cpu_does(bundled, client, phantom):
    release = ready_here(bundled)

    with EmbeddedServer([release]) as server, Client(server.address) as on_gpu:
        reports = list(on_gpu.analyze_many([phantom] * 8, in_flight=8))

    assert release.manifest.target == "cuda"
    assert is_ready(release)
    expected = client.analyze(phantom).findings
    for report in reports:
        assert [each.score for each in report.findings] == pytest.approx(
            [each.score for each in expected], abs=0.05
        )


@needs_gpu
@pytest.mark.skipif(not HAS_TENSORRT, reason="TensorRT is not installed")
def test_engines_pass_their_check_on_the_gpu(engines):
    assert is_ready(engines)
