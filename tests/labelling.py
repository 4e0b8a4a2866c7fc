"""Small labelled sets made from the phantom."""

import cv2

from cuspid_ensemble.study import PANORAMIC

IMPACTED = ["1 0.245 0.612 0.083 0.15", "1 0.754 0.611 0.084 0.135"]


def yolo_folder(folder, train=2, val=2):
    picture = cv2.resize(PANORAMIC.phantom(), (800, 400), interpolation=cv2.INTER_AREA)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "data.yaml").write_text(
        "train: images/train\nval: images/val\nnames: [caries, Impacted Tooth]\n"
    )
    for split, count in (("train", train), ("val", val)):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for index in range(count):
            cv2.imwrite(str(folder / "images" / split / f"{index}.png"), picture + index)
            (folder / "labels" / split / f"{index}.txt").write_text("\n".join(IMPACTED))
    return folder
