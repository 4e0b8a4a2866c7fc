"""One benchmark run: what the client timed, beside what Triton counted."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, Literal

import numpy as np
import psutil
from pydantic import BaseModel

from cuspid.bench.load import Load, Timing
from cuspid.bench.memory import memory_mb
from cuspid.chart import line_chart
from cuspid_ensemble.arrays import Array

_ASK_S = 30
_SAMPLE_EVERY_S = 2.0


class StepTimes(BaseModel):
    """Means over the requests that the step answered."""

    queue_ms: float
    compute_ms: float
    batch_size: float


class Run(BaseModel):
    concurrency: int | None = None
    rate_per_s: float | None = None
    requests: int
    failed: int
    errors: dict[str, int]
    throughput_per_s: float
    """Of requests that got a report."""
    latency_ms: dict[str, float | None]
    """A failed request counts as endless, so a percentile that reaches one is None."""
    transport_ms: float | None
    """The client's mean time less the server's: gRPC, copying and parsing. None for volumes."""
    steps: dict[str, StepTimes]
    peak_memory_mb: int | None
    """Known only for a server on this machine."""


class Benchmark(BaseModel):
    schema_version: Literal[1] = 1
    study: str
    images: int
    synthetic: bool
    runs: list[Run]

    def plot(self) -> str:
        lines = {
            name: sorted((r.throughput_per_s, ms) for r in self.runs if (ms := r.latency_ms[name]))
            for name in ("p50", "p95", "p99")
        }
        return line_chart(lines, "Images a second", "Latency, ms")


def measure(
    load: Load,
    duration_s: float,
    *,
    concurrency: int | None = None,
    rate_per_s: float | None = None,
    server: psutil.Process | None = None,
) -> Run:
    before, start = _statistics(load), time.perf_counter()
    work = (
        partial(load.fixed_rate, rate_per_s)
        if rate_per_s
        else partial(load.closed_loop, concurrency or 1)
    )
    memory = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, duration_s)
        while not wait([running], _SAMPLE_EVERY_S).done:
            memory.append(memory_mb(server))
    timings, elapsed_s = running.result(), time.perf_counter() - start
    memory.append(memory_mb(server))

    spent = {name: now - before.get(name, 0) for name, now in _statistics(load).items()}
    answered = [each.seconds for each in timings if not each.error]
    count, total_ns = spent.pop(load.study)[:2]
    return Run(
        concurrency=concurrency,
        rate_per_s=rate_per_s,
        requests=len(timings),
        failed=len(timings) - len(answered),
        errors=Counter(each.error for each in timings if each.error),
        throughput_per_s=round(len(answered) / elapsed_s, 2),
        latency_ms=percentiles_ms(timings),
        transport_ms=round(np.mean(answered) * 1e3 - total_ns / count / 1e6, 2)
        if answered and count and not load.has_volumes
        else None,
        steps={
            name.split("_", 2)[-1]: StepTimes(
                queue_ms=round(queue_ns / n / 1e6, 2),
                compute_ms=round(compute_ns / n / 1e6, 2),
                batch_size=round(n / max(batches, 1), 2),
            )
            for name, (n, _, queue_ns, compute_ns, batches) in spent.items()
            if n
        },
        peak_memory_mb=max(filter(None, memory), default=None),
    )


def percentiles_ms(timings: Sequence[Timing]) -> dict[str, float | None]:
    ordered = sorted(math.inf if each.error else each.seconds * 1e3 for each in timings)
    values = {f"p{p}": ordered[math.ceil(len(ordered) * p / 100) - 1] for p in (50, 95, 99)}
    return {name: round(ms, 2) if math.isfinite(ms) else None for name, ms in values.items()}


def _statistics(load: Load) -> dict[str, Array]:
    """For the ensemble and each step: answers, their total, queue and compute time, and batches."""
    triton, totals = load.client.triton, {}
    for name in (load.study, *_steps_of(triton, load.study)):
        (model,) = triton.get_inference_statistics(name, client_timeout=_ASK_S).model_stats
        spent = model.inference_stats
        compute_ns = spent.compute_input.ns + spent.compute_infer.ns + spent.compute_output.ns
        totals[name] = np.array(
            [
                spent.success.count,
                spent.success.ns,
                spent.queue.ns,
                compute_ns,
                model.execution_count,
            ]
        )
    return totals


def _steps_of(triton: Any, name: str) -> list[str]:
    """The models that do the work, however ensembles are nested."""
    steps = triton.get_model_config(name, client_timeout=_ASK_S).config.ensemble_scheduling.step
    return [leaf for step in steps for leaf in _steps_of(triton, step.model_name)] or [name]
