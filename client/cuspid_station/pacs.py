"""Storing a result in the PACS."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from pydicom import uid
from pynetdicom import AE, sop_class
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from cuspid.inputs import Case
from cuspid.overlay import draw_overlay
from cuspid_ensemble.errors import CuspidError
from cuspid_station.delivery import Unreachable
from cuspid_station.dicom_out.objects import SOP_CLASSES, result_objects
from cuspid_station.exposure import Exposure
from cuspid_station.settings import StationSettings


def store_result(settings: StationSettings, exposure: Exposure, image: Case) -> None:
    report = exposure.report
    assert report and exposure.analysed
    with _association(settings, SOP_CLASSES.values()) as association:
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        made = datetime.fromtimestamp(exposure.analysed)
        objects = result_objects(image, report, draw_overlay(image, report), made)
        refused = []
        for kind in sorted(objects.keys() & settings.pacs_objects):
            if SOP_CLASSES[kind] not in accepted:
                refused.append(f"{kind} (leave it out of pacs_objects)")
            elif (status := association.send_c_store(objects[kind]).get("Status")) is None:
                raise CuspidError("The PACS broke off in the middle of a result.")
            elif code_to_category(status) not in ("Success", "Warning"):
                refused.append(f"{kind} (status {status:04X})")
        if refused:
            raise CuspidError(f"The PACS refused {', '.join(refused)}.")


def echo(settings: StationSettings) -> None:
    with _association(settings, [sop_class.Verification]) as association:  # type: ignore[attr-defined]
        if association.send_c_echo().get("Status") != 0:
            raise Unreachable("The PACS does not answer a C-ECHO.")


@contextmanager
def _association(settings: StationSettings, classes: Iterable[uid.UID]) -> Iterator[Association]:
    peer, entity = settings.pacs, AE(settings.ae_title)
    assert peer
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = settings.timeout_s
    for each in classes:
        syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
        entity.add_requested_context(each, syntaxes)
    try:
        association = entity.associate(peer.host, peer.port, ae_title=peer.title)
    except OSError:
        raise Unreachable(f"The name {peer.host} cannot be looked up.") from None
    if not association.is_established:
        raise Unreachable(f"{peer.host}:{peer.port} does not answer, or turns this station away.")
    try:
        yield association
    finally:
        association.release()
