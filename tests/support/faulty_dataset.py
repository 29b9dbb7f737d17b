import shutil

import numpy as np
import pytest
from PIL import Image

import maskrecords
from tests.support.scenes import HTML_CLASS, HTML_KEY, box, scene
from tests.support.sources import Truth, write_sample


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """Version 2 of a data set with each fault planted once, and one unreadable image."""
    folder = tmp_path_factory.mktemp("faulty")
    src, out = folder / "src", folder / "out"
    truths = {
        f"{split}/plain{n}": scene(n + first)
        for split, first in [("train", 0), ("val", 10)]
        for n in range(4)
    }
    for key in ("train/gone", "train/edited"):
        truths[key] = scene(len(truths) + 50)
    for key, truth in truths.items():
        write_sample(src, key, truth)
    options = {"size": 96, "workers": 0, "max_rejected": 0.5}
    maskrecords.build(src, out, **options)

    shutil.rmtree(src / "train/gone")
    write_sample(src, "train/edited", scene(99))
    write_sample(src, "train/plain3", truths["train/plain3"])
    twice, inverted, tiny, donor = scene(20), scene(21), scene(22), scene(23)
    twice.masks.append(twice.masks[0])
    inverted.masks[0] = ("cell", ~box(70, 70, 10, 10))
    # Halving keeps the odd rows and columns.
    tiny.masks.append(("cell", box(4, 4, 1, 1)))
    planted = {
        "val/exact": truths["train/plain0"],
        "val/mirrored": Truth(truths["train/plain1"].image[:, ::-1], scene(24).masks),
        "val/jpeg": scene(25),
        "train/png": scene(25),
        "val/copy": truths["val/plain0"],
        "train/twice": twice,
        "train/inverted": inverted,
        "train/surrounding": Truth(scene(26).image, [("cell", ~box(30, 40, 100, 100))]),
        "train/tiny": tiny,
        "train/donor": donor,
        "train/taker": Truth(scene(27).image, donor.masks),
        "train/capital": scene(28, "Cell"),
        "val/capital": scene(29, "Cell"),
        f"val/{HTML_KEY}": scene(30, HTML_CLASS),
        "train/broken": scene(31),
    }
    for key, truth in planted.items():
        write_sample(src, key, truth)
    png = src / "val/jpeg/images/image.png"
    smaller = np.asarray(Image.open(png).resize((150, 150)))
    Image.fromarray(smaller).save(png.with_suffix(".jpg"), quality=60)
    png.unlink()
    mask = next((src / "val/jpeg/masks/cell").iterdir())
    Image.open(mask).resize((150, 150), Image.Resampling.NEAREST).save(mask)
    (src / "train/broken/images/image.png").write_bytes(b"<b>no image</b>")
    maskrecords.build(src, out, **options)
    return out
