from xml.etree import ElementTree

import pytest

from cuspid.bench.load import Load, Timing
from cuspid.bench.measure import measure, percentiles_ms
from cuspid.bench.memory import local_server
from cuspid.chart import line_chart


def test_failed_requests_count_as_endless():
    timings = [Timing(n / 1000, None) for n in range(1, 97)] + [Timing(0.001, "server_busy")] * 4

    assert percentiles_ms(timings) == {"p50": 50, "p95": 95, "p99": None}


def test_a_run_accounts_for_every_request_and_step(client, server, bundled, phantom_png):
    load = Load(client, [phantom_png, b"bad"], "panoramic")

    run = measure(load, 0.5, rate_per_s=12, server=local_server(server.address))

    assert (run.requests, run.failed, run.errors) == (6, 3, {"unreadable_image": 3})
    assert run.steps.keys() == {"preprocess", "report", *bundled.cards}
    assert all(step.compute_ms > 0 and step.batch_size >= 1 for step in run.steps.values())
    assert run.peak_memory_mb > 0


@pytest.mark.parametrize("line", [[], [(0, 0)], [(3, 41.5), (17, 120)]])
def test_a_chart_is_well_formed_whatever_its_names(line):
    chart = ElementTree.fromstring(line_chart({"<b>&": line}, "x", "y"))

    assert "<b>&" in chart.itertext()
