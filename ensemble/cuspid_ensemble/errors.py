"""The faults Cuspid names. A message never holds patient data."""

from __future__ import annotations

from typing import ClassVar


class CuspidError(Exception):
    """Something could not be done; `code` is stable and the message says what to do."""

    code: ClassVar[str] = "internal_error"

    @property
    def message(self) -> str:
        return str(self)


class InputError(CuspidError):
    """The input is at fault, so sending it again will not help."""


class UnreadableImage(InputError):
    code = "unreadable_image"


class ImageTooLarge(InputError):
    code = "image_too_large"


class UnsuitableImage(InputError):
    code = "unsuitable_image"


class InvalidOptions(InputError):
    code = "invalid_options"


class ModelMissing(CuspidError):
    code = "model_missing"


class InvalidModel(CuspidError):
    """A checkpoint, card or model repository cannot be used."""

    code = "invalid_model"


class InvalidLabels(CuspidError):
    code = "invalid_labels"


class InvalidCertificate(CuspidError):
    code = "invalid_certificate"


class ServerUnavailable(CuspidError):
    code = "server_unavailable"


class ServerBusy(CuspidError):
    code = "server_busy"


class DeadlineExceeded(CuspidError):
    code = "deadline_exceeded"


def kind_of(code: str) -> type[CuspidError]:
    kinds = (*CuspidError.__subclasses__(), *InputError.__subclasses__())
    return next((each for each in kinds if vars(each).get("code") == code), CuspidError)
