"""The questions asked of a panoramic's quality, their answers, and how to correct each fault."""

ADVICE: dict[str, dict[str, str]] = {
    "foreign_object": {
        "present": "Take off earrings, studs, necklaces, glasses and removable dentures, and keep "
        "the lead collar out of the beam.",
    },
    "coverage": {
        "incomplete": "Set the unit's height and the chin rest so that the chin and both condyles "
        "are in the field.",
    },
    "symmetry": {
        "asymmetric": "Straighten the head: the midline light should run down the middle of the "
        "face.",
    },
    "head_position": {
        "too_far_forward": "Move the head back until the incisors sit in the bite block's groove.",
        "too_far_back": "Move the head forward until the incisors sit in the bite block's groove.",
    },
    "chin_position": {"too_high": "Lower the chin.", "too_low": "Raise the chin."},
    "tongue_position": {
        "lowered": "Ask the patient to swallow, then hold the tongue against the palate.",
    },
}

DETECTORS = ("yolo", "rtdetr")
SUITABILITY = "suitability"
DENTITION = "dentition"

HEADS: dict[str, tuple[str, ...]] = {
    **{check: ("ok", *faults) for check, faults in ADVICE.items()},
    SUITABILITY: ("panoramic", "other"),
    DENTITION: ("permanent", "mixed"),
}
"""The classes of each head of the quality network, the sound one first."""
QUESTIONS = {name: classes for name, classes in HEADS.items() if name != SUITABILITY}
"""The heads that a CSV file of labels can answer."""
