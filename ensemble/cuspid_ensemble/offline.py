"""Switching off what our dependencies would send home."""

import os

_SETTINGS = {
    "CI": "true",  # OpenVINO and NNCF have no other switch that is not a file in the user's home.
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def silence_telemetry() -> None:
    """Call before importing OpenVINO, NNCF, Ultralytics or the Hugging Face libraries."""
    os.environ.update(_SETTINGS)
