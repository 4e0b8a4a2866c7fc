"""Images and reports for the station's tests."""

from contextlib import closing, contextmanager
from functools import cache

import cv2
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from cuspid import Report
from cuspid_ensemble.study import PANORAMIC
from cuspid_station.database import Database
from cuspid_station.intake.arrival import examine
from cuspid_station.spool import Spool
from saving import dicom, twelve_bit

FINDINGS = [
    {"score": 0.93, "box": (560, 200, 630, 250), "tooth": 38, "angulation": "horizontal"},
    {"score": 0.61, "box": (160, 195, 225, 255), "tooth": 48},
]
REPORT = Report(
    study="panoramic",
    image={"width": 800, "height": 400},
    laterality="assumed",
    findings=[{"label": "impacted_tooth", **each} for each in FINDINGS],
    teeth=[
        {"number": 18, "score": 0.9, "box": (190, 130, 220, 195)},
        *({"number": f["tooth"], "score": 0.9, "box": f["box"]} for f in FINDINGS),
    ],
    quality={
        "foreign_object": {"value": "ok"},
        "coverage": {"value": "ok"},
        "symmetry": {"value": "ok"},
        "head_position": {"value": "ok"},
        "chin_position": {"value": "too_high", "advice": "Lower the chin."},
        "tongue_position": {"value": "not_assessed"},
    },
    models={"yolo": {"version": "1", "evidence": "clinical-labels"}},
)
"""Known content, for what happens after the analysis."""


@cache
def grey():
    return cv2.resize(PANORAMIC.phantom(), (800, 400), interpolation=cv2.INTER_AREA)


def xray(syntax=ExplicitVRLittleEndian, **tags):
    """A new exposure in a new study."""
    uids = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    return dicom(twelve_bit(grey()), syntax, **(uids | tags))


@contextmanager
def spool_in(state):
    state.mkdir(parents=True, exist_ok=True)
    with closing(Database(state, create=True)) as database:
        yield Spool(database)


def add(spool, data, received=None):
    return spool.add(examine(data, "test", received=received), 0, 0, None)


def add_analysed(spool, data, report=REPORT, received=None, targets=()):
    identifier = add(spool, data, received)
    spool.finish(spool.get(identifier), "analysed", report, targets)
    return spool.get(identifier)
