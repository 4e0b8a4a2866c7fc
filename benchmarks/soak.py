"""Good and bad images at a steady rate, while the server is harmed. None may be lost or wrong.

    python benchmarks/soak.py [--minutes 30] [--rate 3] [IMAGE...]

`cuspid serve` runs with mutual TLS. It is harmed every 30 s of the first half, and left alone for
the second, because a restart would hide a leak. Then it is sent far more than it can take.
"""

from __future__ import annotations

import argparse
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil

from cuspid import Client, Failure, InputError, Report
from cuspid.bench.memory import memory_mb
from cuspid.endpoints import Endpoints
from cuspid.synthetic import synthetic_png
from cuspid.wire import Call
from cuspid_deploy.authority import Authority
from cuspid_ensemble.errors import kind_of
from timing import row

HARM_EVERY_S = 30
FLOOD_RATE, FLOOD_S = 150, 60
HARMS = {
    "a worker is killed": ("triton_python_backend_stub", psutil.Process.kill),
    "a worker freezes": ("triton_python_backend_stub", psutil.Process.suspend),
    "Triton is killed": ("tritonserver", psutil.Process.kill),
    "Triton freezes": ("tritonserver", psutil.Process.suspend),
}


def soak(
    client: Client, server: psutil.Process, good: list[bytes], span_s: float, rate: float
) -> bool:
    chance = random.Random(0)
    files = [*good * 3, *(each[: len(each) // 2] for each in good[:4]), b"", b"not an image"]
    expected = {file: client.try_analyze(file) for file in files}
    assert isinstance(expected[good[0]], Report)
    answers: list[tuple[float, float]] = []
    lost: list[object] = []
    wrong: list[object] = []

    def send(file: bytes) -> None:
        sent, answer = time.monotonic(), client.try_analyze(file)
        if isinstance(answer, Failure) and not issubclass(kind_of(answer.error.code), InputError):
            lost.append(answer.error)
        elif answer != expected[file]:
            wrong.append(answer)
        elif isinstance(answer, Report):
            answers.append((sent, time.monotonic()))

    def note_memory(when: str) -> None:
        own_mb = round(server.memory_full_info().pss / 1e6)
        row(f"MB {when}: all, and the supervisor's", memory_mb(server), own_mb)

    note_memory("at the start")
    harms, harmed, count = itertools.cycle(HARMS), defaultdict(list), int(span_s * rate)
    start = time.monotonic()
    with ThreadPoolExecutor(256) as pool:
        sending = []
        for turn in range(1, count + 1):
            time.sleep(max(0, start + turn / rate - time.monotonic()))
            if turn < count // 2 and not turn % round(HARM_EVERY_S * rate):
                program, harm = HARMS[name := next(harms)]
                harm(chance.choice([p for p in server.children(True) if p.name() == program]))
                harmed[name].append(time.monotonic())
            if turn in (count // 2, 3 * count // 4):
                note_memory(f"after {turn} requests")
            sending.append(pool.submit(send, chance.choice(files)))
    note_memory("at the end")

    lost += filter(None, (each.exception() for each in sending))
    row("Sent, lost, answered wrongly", count, len(lost), len(wrong))
    for name, moments in harmed.items():
        gaps = [min((b for a, b in answers if a > at), default=float("inf")) - at for at in moments]
        row(f"{name}: times; median and worst s", len(gaps), statistics.median(gaps), max(gaps))
    for each in lost[:5]:
        print(each)
    return not lost and not wrong


def flood(client: Client, server: psutil.Process, file: bytes) -> None:
    """With tritonclient, because ours would try again."""
    request = Call(Endpoints(client.address, 1, None), {}).request(file)
    refusals_ms, memory, start = [], [], time.monotonic()

    def done(sent: float, result: object, error: Exception | None) -> None:
        if "maximum queue size" in str(error):
            refusals_ms.append((time.monotonic() - sent) * 1e3)

    for turn in range(1, FLOOD_RATE * FLOOD_S + 1):
        time.sleep(max(0, start + turn / FLOOD_RATE - time.monotonic()))
        client.triton.async_infer(**request, callback=partial(done, time.monotonic()))
        if not turn % (FLOOD_RATE * FLOOD_S // 3):
            memory.append(memory_mb(server))
    row("Flood: sent, refused, median ms", turn, len(refusals_ms), statistics.median(refusals_ms))
    row("Flood: MB after each third", *memory)
    assert client.analyze(file, timeout_s=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="*", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=3, help="Requests a second.")
    given = parser.parse_args()
    good = [synthetic_png("panoramic", seed) for seed in range(4)]
    good += [path.read_bytes() for path in given.images]
    with tempfile.TemporaryDirectory() as home:
        authority, life = Authority(Path(home)), timedelta(365)
        serve = [
            "serve",
            "--port=0",
            "--metrics-port=0",
            "--tls",
            authority.for_server(["s"], life),
        ]
        command = [sys.executable, "-m", "cuspid_cli", *serve]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                address = next(s.split()[-1] for s in process.stdout or () if s.startswith("Ready"))
                with Client(address, tls=authority.for_workstation("w", life)) as client:
                    server = psutil.Process(process.pid)
                    sound = soak(client, server, good, 60 * given.minutes, given.rate)
                    flood(client, server, good[0])
                    sys.exit(not sound)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
