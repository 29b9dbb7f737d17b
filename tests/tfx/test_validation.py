import shutil

import numpy as np
import pytest
import tensorflow_data_validation as tfdv
from PIL import Image

from maskrecords import DataError, MaskRecordsError, UsageError
from tests.support.pipelines import quick_config, run_stages
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

MASK = np.ones((40, 56), bool)


def validate(src, root, **settings):
    return run_stages(quick_config(src, root, **settings), "data", "validate")


def domain(root, name):
    return tfdv.get_domain(tfdv.load_schema_text(str(root / "schema.pbtxt")), name)


def test_a_changed_pixel_format_stops_the_run_until_it_is_accepted(src, tmp_path):
    root = tmp_path / "root"
    validate(src, root)
    for path in src.glob("*/images/image.png"):
        shape = np.asarray(Image.open(path)).shape[:2]
        save_image(path, np.full(shape, 1000, np.uint16))

    with pytest.raises(DataError) as stopped:
        validate(src, root)
    assert "channels: expected 3, found 1." in str(stopped.value)
    assert "depth: expected 8, found 16." in str(stopped.value)
    for stage, unfinished in (("push", "validate, train"), ("train", "validate")):
        advice = f"the last run for {unfinished}. That run .* Go on from --stage validate,"
        with pytest.raises(MaskRecordsError, match=advice):
            run_stages(quick_config(src, root), stage)

    validate(src, root, accept_changes=True)
    assert (domain(root, "channels").min, domain(root, "channels").max) == (1, 1)


def test_a_misspelt_class_that_was_mended_is_never_accepted(src, tmp_path):
    root = tmp_path / "root"
    validate(src, root)
    misspelt = save_image(src / "s000/masks/zéll/0.png", MASK)
    with pytest.raises(DataError, match="Unknown class 'zéll' in 1 of 20 samples, such as s000"):
        validate(src, root)

    shutil.rmtree(misspelt.parent)
    validate(src, root, accept_changes=True)
    assert list(domain(root, "class").value) == ["cell", "dust"]


def test_a_new_label_is_an_anomaly(tmp_path):
    src, root = tmp_path / "src", tmp_path / "root"
    image = np.zeros((8, 8, 3), np.uint8)
    for number in range(16):
        save_image(src / ("cat", "dog")[number % 2] / f"{number}.png", image)
    validate(src, root)
    save_image(src / "fox/0.png", image)
    with pytest.raises(DataError, match="Unknown label 'fox' in 1 of 17 samples"):
        validate(src, root)


def test_a_rare_class_among_more_than_a_thousand_is_seen(src, tmp_path):
    root = tmp_path / "root"
    mask = save_image(tmp_path / "mask.png", MASK)

    def add(name, copies):
        (src / "s000/masks" / name).mkdir()
        for copy in range(copies):
            shutil.copy(mask, src / "s000/masks" / name / f"{copy}.png")

    for number in range(1050):
        add(f"kind {number}", 2)
    validate(src, root)
    add("aardvark", 1)
    with pytest.raises(DataError, match="Unknown class 'aardvark'"):
        validate(src, root)


def test_a_schema_of_ones_own_is_kept_and_enforced(src, tmp_path):
    root, own = tmp_path / "root", tmp_path / "own.pbtxt"
    validate(src, root)
    pinned = (root / "schema.pbtxt").read_text()
    (root / "schema.pbtxt").unlink()
    assert set(validate(src, root).steps.values()) == {"cached"}
    assert (root / "schema.pbtxt").read_text() == pinned

    with pytest.raises(UsageError, match=r"found no file at .*own\.pbtxt\. Mend the path"):
        validate(src, root, schema_file=own)
    own.write_text("feature { nom: 1 }")
    with pytest.raises(UsageError, match=r"own\.pbtxt: expected a TFMD schema"):
        validate(src, root, schema_file=own)

    text = f"\ufeff# Ours.\r\n{pinned}dataset_constraints {{ min_examples_count: 10 }}\r\n"
    own.write_bytes(text.encode())
    with pytest.raises(DataError, match=r"(?s)own\.pbtxt.*eval: .*fewer.*edit the schema"):
        validate(src, root, schema_file=own, accept_changes=True)
    assert own.read_bytes() == text.encode()


def test_a_data_set_with_nothing_held_out_stops_before_training(src, tmp_path):
    with pytest.raises(DataError, match=r"found only train\. .*--splits"):
        validate(src, tmp_path / "root", build={"splits": "train=1"})
