"""The DICOM port: C-ECHO and C-STORE."""

from __future__ import annotations

import logging

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.events import Event
from pynetdicom.transport import ThreadedAssociationServer

from cuspid_ensemble.errors import InputError
from cuspid_ensemble.imaging.picture import MAX_BYTES
from cuspid_station.intake.arrival import OwnOutput, examine
from cuspid_station.intake.door import Door
from cuspid_station.spool import DiskFull

log = logging.getLogger(__name__)

# In order of preference, so that no sender is asked to compress with loss.
_SYNTAXES = [
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *(uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLossless),
    *(uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.JPEG2000, uid.JPEGLSNearLossless),
    *(uid.JPEGExtended12Bit, uid.JPEGBaseline8Bit),
]
_VERIFICATION = "1.2.840.10008.1.1"
_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_CALLER_NOT_RECOGNISED = (1, 1, 3)


def listen(door: Door) -> ThreadedAssociationServer:
    """Serves in threads of its own until `.ae.shutdown()`."""
    settings = door.settings
    entity = AE(settings.ae_title)
    entity.maximum_pdu_size = 2**20
    entity.add_supported_context(_VERIFICATION)
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(str(context.abstract_syntax), _SYNTAXES)
    server = entity.start_server(
        (str(settings.dicom_host), settings.dicom_port),
        block=False,
        evt_handlers=[
            (evt.EVT_REQUESTED, _check_caller, [door]),
            (evt.EVT_PDU_RECV, _check_size),
            (evt.EVT_C_STORE, _store, [door]),
        ],
    )
    assert server is not None
    return server


def _check_caller(event: Event, door: Door) -> None:
    caller, allowed = event.assoc.requestor, door.settings.allow
    title = getattr(caller.primitive, "calling_ae_title", "")
    if allowed and not any(each.admits(title, caller.address) for each in allowed):
        log.warning("Refused a DICOM caller at %s, which --allow does not list.", caller.address)
        event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
        event.assoc.kill()


def _check_size(event: Event) -> None:
    """pynetdicom would gather an object of any size in memory before handing it over."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > MAX_BYTES:
        log.warning("Refused a DICOM object of more than %d MiB.", MAX_BYTES // 2**20)
        event.assoc.abort()


def _store(event: Event, door: Door) -> Dataset:
    answer = Dataset()
    answer.Status = _SUCCESS
    try:
        door.admit(examine(event.encoded_dataset(), event.assoc.requestor.ae_title))
    except OwnOutput:
        pass  # A PACS that forwards everything would otherwise send it again for ever.
    except (DiskFull, InputError) as error:
        answer.Status = _OUT_OF_RESOURCES if isinstance(error, DiskFull) else _CANNOT_UNDERSTAND
        answer.ErrorComment = error.message[:64]
    return answer
