"""Drawn CBCT volumes, in the forms that units export them."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from cuspid_ensemble.sinus.phantom import draw_phantom
from saving import ENCODERS, dataset, written

LEFT, RIGHT = np.array([0.66, 0.32, 0.75, 0.41]), np.array([0.24, 0.35, 0.34, 0.44])
FROM_THE_FEET = [1, 0, 0, 0, 1, 0]
CT = {
    "SOPClassUID": uid.CTImageStorage,
    "Modality": "CT",
    "RescaleIntercept": -1000,
    "RescaleSlope": 1,
    "StudyInstanceUID": "1.2.3",
    "SeriesInstanceUID": "1.2.3.4",
}


def slices(count=24, left=range(5, 12), right=range(9, 20)):
    """From the feet up. The ranges are the numbers of the slices that each tooth lies in."""
    lying = {"left": (LEFT, left), "right": (RIGHT, right)}
    return [
        draw_phantom(5000 + n, {side: box for side, (box, at) in lying.items() if n in at})
        for n in range(1, count + 1)
    ]


def series(pictures, spacing_mm=0.5, orientation=FROM_THE_FEET, **tags):
    """Instance numbers run from the head down, as many units write them."""
    files = []
    for index, picture in enumerate(pictures):
        stored = picture[:: orientation[4] or 1, :: orientation[0] or 1].astype("u2") * 12
        place = {
            "ImagePositionPatient": [0, 0, round(index * spacing_mm - 3, 3)],
            "ImageOrientationPatient": orientation,
            "InstanceNumber": len(pictures) - index,
        }
        files.append(written(dataset(stored, **CT | place | tags)))
    return files


def multi_frame(pictures, syntax=uid.ExplicitVRLittleEndian, *, enhanced=True):
    """An enhanced one is stored from the head down, with a position for each frame."""
    values = np.array(pictures[:: -1 if enhanced else 1]).astype("u2") * 12
    made = dataset(values[0], syntax, **CT, NumberOfFrames=len(values))
    if syntax in ENCODERS:
        made.PixelData = encapsulate([ENCODERS[syntax](each) for each in values], has_bot=False)
    else:
        made.PixelData = values.tobytes()
    if enhanced:
        made.SOPClassUID = uid.EnhancedCTImageStorage
        made.SharedFunctionalGroupsSequence = [
            _group("PlaneOrientationSequence", ImageOrientationPatient=FROM_THE_FEET)
        ]
        made.PerFrameFunctionalGroupsSequence = [
            _group("PlanePositionSequence", ImagePositionPatient=[0, 0, index * 0.5 - 3])
            for index in reversed(range(len(values)))
        ]
    return written(made)


def save(files, folder):
    """Under names that say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in zip(np.random.default_rng(0).permutation(len(files)), files, strict=True):
        (folder / f"IM{name}").write_bytes(data)
    return folder


def _group(sequence, **tags):
    group, item = Dataset(), Dataset()
    item.update(tags)
    setattr(group, sequence, [item])
    return group
