"""Cuspid's client: send a dental X-ray to a Triton server, get a typed report back."""

from cuspid.aio import AsyncClient
from cuspid.client import Client
from cuspid_ensemble.errors import (
    CuspidError,
    DeadlineExceeded,
    ImageTooLarge,
    InputError,
    InvalidOptions,
    ModelMissing,
    ServerBusy,
    ServerUnavailable,
    UnreadableImage,
    UnsuitableImage,
)
from cuspid_ensemble.report import Check, Failure, Finding, Report, Tooth

__all__ = [
    "AsyncClient",
    "Check",
    "Client",
    "CuspidError",
    "DeadlineExceeded",
    "Failure",
    "Finding",
    "ImageTooLarge",
    "InputError",
    "InvalidOptions",
    "ModelMissing",
    "Report",
    "ServerBusy",
    "ServerUnavailable",
    "Tooth",
    "UnreadableImage",
    "UnsuitableImage",
]
