"""The state folder: private, used by one station at a time, and home of the token."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cuspid_station.database import InvalidState

_SHORTEST_TOKEN = 32


@contextmanager
def occupy(state: Path) -> Iterator[None]:
    state.mkdir(0o700, parents=True, exist_ok=True)
    state.chmod(0o700)
    lock = FileLock(state / "lock", mode=0o600)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise InvalidState(f"Another station is running with the state folder {state}.") from None
    try:
        yield
    finally:
        lock.release()


def token_of(state: Path) -> str:
    """It outlasts a restart, so that open pages and bookmarks go on working."""
    file = state / "token"
    file.touch(0o600)
    if len(token := file.read_text().strip()) < _SHORTEST_TOKEN:
        file.write_text(token := secrets.token_urlsafe(_SHORTEST_TOKEN))
    return token
