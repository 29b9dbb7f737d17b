import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import maskrecords
from tests.support.sources import random_mask, save_image, write_source

SHAPE = (30, 44)
CLASSES = {0: "cat", 3: "Cat", 4: "cat ", 7: "../../up", 9: 'say "é"', 12: "masks", 20: "unused"}
KEYS = ["plain", "Plain", "plain/images", "../../outside", "/rooted", "day 1/a.b", "nothing"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Unsafe names, a crowd, a region, a lone box, ignored pixels, labels, groups and ids."""
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    categories = [{"id": n, "name": name} for n, name in {**CLASSES, 30: "__ignore__"}.items()]
    for split, numbers in {"train": range(4), "holdout": range(4, 7)}.items():
        images, annotations = [], []
        for number in numbers:
            name = f"{number}.{'jpg' if number % 2 else 'png'}"
            save_image(folder / "src/images" / name, rng.integers(0, 256, (*SHAPE, 3), np.uint8))
            image = {"id": 100 + number, "file_name": name, "height": 30, "width": 44}
            images.append(image | {"key": KEYS[number], "label": "day", "group": f"g{number}"})
            extras = [{}, {"iscrowd": 1}, {"is_region": True}, {"segmentation": []}, {}, {}, {}]
            for category, extra in zip([12, 9, 7, 4, 3, 0, 30], extras, strict=True):
                rle = coco_masks.encode(np.asfortranarray(random_mask(rng, SHAPE), np.uint8))
                annotation = {
                    "id": len(annotations) + 1,
                    "image_id": image["id"],
                    "category_id": category,
                    "bbox": coco_masks.toBbox(rle).tolist(),
                    "segmentation": rle | {"counts": rle["counts"].decode()},
                }
                annotations += [annotation | extra] * (KEYS[number] != "nothing")
        document = {"images": images, "annotations": annotations, "categories": categories}
        path = folder / f"src/annotations/instances_{split}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document | {"info": {"split": split}}))
    maskrecords.build(folder / "src", folder / "out", workers=0)
    return folder / "out"


def described(out):
    samples = {
        sample.key: {
            "about": (sample.split, sample.label, sample.group, sample.source_id),
            "image": (sample.image.shape, hash(sample.image.tobytes())),
            "ignore": sample.ignore.tobytes(),
            "instances": [
                (one.label, one.is_crowd, one.is_region, one.has_mask, one.runs.tobytes())
                for one in sample.instances
            ],
        }
        for sample in maskrecords.read_samples(out)
    }
    return samples, maskrecords.open_dataset(out).manifest.class_names


def round_trip(out, folder, kind):
    result = maskrecords.export(out, folder / "a/b/export", format=kind)
    assert [path.name for path in folder.glob("**/") if "export" not in path.parts][1:] == [
        "a",
        "b",
    ]
    maskrecords.build(result.path, folder / "again", workers=0)
    assert described(folder / "again") == described(out)
    return result


def test_the_awkward_data_set_has_all_that_it_should(awkward):
    samples, names = described(awkward)
    assert (set(samples), names[1:]) == (set(KEYS), list(CLASSES.values()))
    flags = {instance[1:4] for instance in samples["plain"]["instances"]}
    assert len(flags) == 4
    assert samples["plain"]["ignore"]
    assert samples["nothing"]["about"] == ("holdout", "day", "g6", 106)


@pytest.mark.parametrize("kind", ["coco", "folders"])
@pytest.mark.slow
def test_building_from_an_export_gives_the_same_data_set(awkward, tmp_path, kind):
    result = round_trip(awkward, tmp_path, kind)
    classes = maskrecords.open_dataset(tmp_path / "again").manifest.classes
    assert {entry.source_id - (kind == "coco"): entry.name for entry in classes} == CLASSES
    assert "safe file name" in "".join(result.notes)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["coco", "folders"])
def test_the_coco_set_survives(coco_set, tmp_path, kind):
    assert round_trip(coco_set, tmp_path, kind).instances == 110


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["coco", "folders"])
def test_dsb_survives(dsb_part, tmp_path, kind):
    assert round_trip(dsb_part, tmp_path, kind).samples == 34


@pytest.fixture(scope="module")
def coco_set(real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("coco")
    maskrecords.build(real_data / "coco", out, workers=0)
    return out


@pytest.fixture(scope="module")
def dsb_part(dsb, tmp_path_factory):
    src, out = tmp_path_factory.mktemp("src"), tmp_path_factory.mktemp("out")
    for sample in sorted(dsb.iterdir())[::20]:
        (src / sample.name).symlink_to(sample)
    maskrecords.build(src, out, workers=0)
    return out


@pytest.mark.parametrize("measure", ["segm", "bbox"])
def test_pycocotools_gives_the_source_masks_a_perfect_score(built, tmp_path, measure):
    maskrecords.export(built.out, tmp_path, format="coco")
    truth = COCO(tmp_path / "annotations/instances_train.json")
    ids = {category["name"]: number for number, category in truth.cats.items()}
    answers = [
        {
            "image_id": number,
            "category_id": ids[name],
            "segmentation": coco_masks.encode(np.asfortranarray(mask, np.uint8)),
            "score": 1,
        }
        for number, image in truth.imgs.items()
        for name, mask in built.truths[image["file_name"].removesuffix(".png")].masks
    ]
    scoring = COCOeval(truth, truth.loadRes(answers), measure)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def parse_garden(folder):
    """Reads records with plain TensorFlow, by the keys and decoders that Model Garden uses."""
    import tensorflow as tf

    lists = {f"bbox/{side}": tf.float32 for side in ("ymin", "xmin", "ymax", "xmax")}
    lists |= {"class/label": tf.int64, "area": tf.float32, "is_crowd": tf.int64, "mask": tf.string}
    single = dict.fromkeys(("encoded", "source_id", "key"), tf.string)
    single |= dict.fromkeys(("height", "width"), tf.int64)
    spec = {f"image/{name}": tf.io.FixedLenFeature((), kind) for name, kind in single.items()}
    spec |= {f"image/object/{name}": tf.io.RaggedFeature(kind) for name, kind in lists.items()}
    for record in tf.data.TFRecordDataset(sorted(map(str, folder.glob("*.tfrecord")))):
        parsed = tf.io.parse_single_example(record, spec)
        fields = {name.rpartition("/")[2]: value.numpy() for name, value in parsed.items()}
        yield fields | {
            "image": tf.io.decode_image(fields["encoded"], channels=3).numpy(),
            "mask": [tf.io.decode_png(png, channels=1).numpy()[..., 0] for png in fields["mask"]],
        }


def test_model_garden_records_parse_to_the_masks_and_boxes_of_the_source(built, tmp_path):
    assert maskrecords.export(built.out, tmp_path, format="model-garden").notes == ()
    records = {record["key"].decode(): record for record in parse_garden(tmp_path)}
    assert records.keys() == built.truths.keys()
    for key, truth in built.truths.items():
        record, shape = records[key], truth.image.shape[:2]
        np.testing.assert_array_equal(record["image"], truth.image)
        assert (record["height"], record["width"]) == shape
        assert record["label"].tolist() == [{"cell": 1, "dust": 2}[name] for name, _ in truth.masks]
        assert len(record["mask"]) == len(truth.masks)
        for n, (_, mask) in enumerate(truth.masks):
            np.testing.assert_array_equal(record["mask"][n], mask.astype(np.uint8), strict=True)
            pixels = np.argwhere(mask)
            box = [record[side][n] for side in ("ymin", "xmin", "ymax", "xmax")]
            np.testing.assert_allclose(
                box, [*pixels.min(0) / shape, *(pixels.max(0) + 1) / shape], 1e-6
            )
            assert record["area"][n] == mask.sum()


def test_model_garden_keeps_ids_and_says_what_it_cannot_hold(cli, awkward, tmp_path):
    outcome = cli("export", awkward, tmp_path, "--format", "model-garden", "--json")
    record = next(record for record in parse_garden(tmp_path) if record["key"] == b"plain")
    assert record["source_id"] == b"100"
    assert record["label"].tolist() == [13, 10, 8, 5, 4, 1]
    assert record["is_crowd"].tolist() == [0, 1, 0, 0, 0, 0]
    assert 'id: 10\n  name: "say \\"\\303\\251\\""' in (tmp_path / "label_map.pbtxt").read_text()
    for words in ("plus 1", "no ignored pixels", "6 class-map regions", "filled box", "no groups"):
        assert words in " ".join(outcome.json["notes"])


@pytest.mark.slow
def test_tiles_of_many_deep_channels_get_their_own_ids_and_keep_their_values(tmp_path):
    truths = write_source(tmp_path / "src", 2, shapes=[(40, 20)])
    pixels = np.random.default_rng(0).integers(0, 60_000, (40, 20, 5), np.uint16)
    for key in truths:
        (tmp_path / "src" / key / "images/image.png").unlink()
        path = tmp_path / "src" / key / "images/image.tif"
        tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig="contig")
    out = tmp_path / "out"
    maskrecords.build(tmp_path / "src", out, size=24, resize="tile", splits="train=1", workers=0)

    notes = " ".join(maskrecords.export(out, tmp_path / "coco", format="coco").notes)
    assert len(COCO(tmp_path / "coco/annotations/instances_train.json").imgs) == 4
    tile = tifffile.imread(tmp_path / "coco/images/s000@16_0.tif")
    np.testing.assert_array_equal(tile[:, :20], pixels[16:])
    assert "padding of 4 images" in notes
    assert maskrecords.report(out, tmp_path / "report").shown == 4
    with pytest.raises(maskrecords.UsageError, match="at most 4 channels"):
        maskrecords.export(out, tmp_path / "garden", format="model-garden")


def test_the_format_must_be_named(cli, built, tmp_path):
    outcome = cli("export", built.out, tmp_path / "new")
    assert (outcome.status, outcome.err) == (2, "Error: --format is required.\n")
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
def test_a_data_set_with_labels_alone_is_checked_drawn_and_exported(tmp_path):
    for level, key in enumerate(["train/day/a", "train/night/b", "val/day/c", "val/Night/d"]):
        save_image(tmp_path / f"src/{key}.png", np.full((9, 12), 60 * level, np.uint8))
    out = tmp_path / "out"
    maskrecords.build(tmp_path / "src", out, workers=0)
    findings = maskrecords.report(out, tmp_path / "report").findings
    assert [finding.kind for finding in findings] == ["missing-classes", "similar-names"]
    named, numbered = (maskrecords.show(out, labels=names) for names in ([], ["0", "1", "2"]))
    assert named.tobytes() != numbered.tobytes()
    for kind in ("coco", "folders"):
        round_trip(out, tmp_path / kind, kind)


def test_replacing_another_data_set_s_export_is_said(built, tmp_path):
    released = Path(__file__).parents[1] / "records/fixtures/format-1"
    assert "replaced" not in str(maskrecords.export(built.out, tmp_path, format="coco").notes)
    assert "and 14 deleted" in str(maskrecords.export(released, tmp_path, format="coco").notes)
