"""What is wrong at the moment, for the page and the log. No message holds patient data."""

from __future__ import annotations

import logging
from collections.abc import Callable

from cuspid_ensemble.errors import CuspidError

log = logging.getLogger(__name__)


class Alerts:
    def __init__(self, announce: Callable[[], None]) -> None:
        self.current: dict[str, str] = {}
        self._announce = announce

    def set(self, part: str, message: str | None) -> None:
        """None says that the part works."""
        if self.current.get(part) == message:
            return
        if message is None:
            self.current.pop(part, None)
        else:
            self.current[part] = message
        log.warning("%s: %s", part, message or "working again.")
        self._announce()


def safe_words(error: Exception) -> str:
    """Only Cuspid's own messages are known to name no patient and no file."""
    if isinstance(error, CuspidError):
        return error.message
    reason = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
    return f"{reason or type(error).__name__}."
