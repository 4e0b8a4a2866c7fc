"""Cuspid's client: send a dental X-ray to a Triton server, get a typed report back."""

from cuspid.aio import AsyncClient
from cuspid.client import Client
from cuspid_ensemble.errors import (
    CuspidError,
    DeadlineExceeded,
    ImageTooLarge,
    InputError,
    InvalidCertificate,
    InvalidOptions,
    ModelMissing,
    ServerBusy,
    ServerUnavailable,
    UnreadableImage,
    UnsuitableImage,
)
from cuspid_ensemble.report import Check, Classification, Failure, Finding, HeatMap, Report, Tooth

__all__ = [
    "AsyncClient",
    "Check",
    "Classification",
    "Client",
    "CuspidError",
    "DeadlineExceeded",
    "Failure",
    "Finding",
    "HeatMap",
    "ImageTooLarge",
    "InputError",
    "InvalidCertificate",
    "InvalidOptions",
    "ModelMissing",
    "Report",
    "ServerBusy",
    "ServerUnavailable",
    "Tooth",
    "UnreadableImage",
    "UnsuitableImage",
]
