"""Runs Triton, and clears up after it however its owner ends, even by SIGKILL.

    python -I keeper.py RUN_FOLDER COMMAND...

The owner holds our standard input. When that closes, Triton is killed. Only the standard library is
imported.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

_SET_PDEATHSIG, _SET_CHILD_SUBREAPER = 1, 36


def keep(run_folder: Path, command: list[str]) -> int:
    # A service manager signals every process at once; ours must outlive Triton.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, 1)  # Orphaned workers become ours to reap.
    # With priority levels, Triton's batcher sleeps for 0.5 s if it is woken a moment before the
    # worker that woke it is free. Under this policy a woken thread does not push the waker aside.
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    server = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        process_group=0,
        preexec_fn=lambda: prctl(_SET_PDEATHSIG, signal.SIGKILL),  # Or it would hold the port.
    )
    try:
        while server.poll() is None and not select.select([sys.stdin], [], [], 0.1)[0]:
            pass
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        for region in Path("/dev/shm").glob(f"{run_folder.name}*"):
            region.unlink(missing_ok=True)
        shutil.rmtree(run_folder, ignore_errors=True)
    return server.returncode


if __name__ == "__main__":
    sys.exit(keep(Path(sys.argv[1]), sys.argv[2:]) != 0)
