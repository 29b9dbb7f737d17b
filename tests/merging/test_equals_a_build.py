"""A merge equals a build of a folder that holds both sources."""

import numpy as np
import pytest
import tifffile

import maskrecords
from tests.support.folders import records_by_key
from tests.support.sources import SHAPES, random_mask, random_truth, save_image, write_sample

pytestmark = pytest.mark.slow

SPLITS = ("train", "train", "eval", "test")
HEADER = "path,mask,label,split,fold,patient,age,part"


def samples_of(rng):
    """Yields each sample's number and split. Both parts use the same numbers."""
    return ((n, SPLITS[n] if n < 4 else rng.choice(SPLITS)) for n in range(rng.integers(5, 10)))


def sample_folders(rng, src, classes):
    for n, split in samples_of(rng):
        truth = random_truth(rng, SHAPES[n % 4], rng.integers(5), classes)
        write_sample(src, f"{split}/s{n}", truth)
    save_image(src / "train/odd/images/image.png", np.zeros((4, 4, 3), np.uint8))
    save_image(src / "train/odd/masks/cell/0.png", np.ones((3, 9), bool))


def volumes(rng, src, classes):
    for n, split in samples_of(rng):
        shape = (int(rng.integers(5, 8)), 20, 24)
        masks = np.stack([random_mask(rng, shape[1:]) for _ in range(shape[0])]).astype(np.uint8)
        for folder, values in (("images", rng.normal(size=shape).astype("f4")), ("masks", masks)):
            (src / split / folder).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(src / split / folder / f"v{n}.tif", values, metadata={"axes": "ZYX"})


def table(rng, src, classes):
    rows, shared = [], []
    for n, split in samples_of(rng):
        save_image(src / f"{n}.jpg", random_truth(rng, SHAPES[n % 4], 0).image)
        save_image(src / f"{n}_mask.png", random_mask(rng, SHAPES[n % 4]))
        fold = "" if split == "test" else n % 2
        # The parts have patients of one name in different splits.
        patient = f"p{(SPLITS.index(split) + len(src.name)) % 4}-{n % 2}"
        files = f"@{n}.jpg,@{n}_mask.png"
        line = f"{files},{rng.choice(classes)},{split},{fold},@{patient},{20 + n},arm\n"
        rows.append(line.replace("@", ""))
        shared.append(line.replace("@", f"{src.name}/"))
    (src.parent / f"{src.name}.rows").write_text("".join(shared))
    (src / "table.csv").write_text(f"{HEADER}\n{''.join(rows)}")


def described(out):
    """Returns all that the receipts say of each record but its place and its fingerprint."""
    return [
        (
            row.summary,
            row.shard.split,
            one.key,
            one.group,
            one.fold,
            one.filename,
            one.kind,
            one.tallies,
        )
        for row in maskrecords.open_dataset(out).rows()
        for one in [row.source]
    ]


@pytest.mark.parametrize(
    ("seed", "write", "options"),
    [
        (
            0,
            sample_folders,
            {
                "size": 24,
                "resize": "tile",
                "overlap": 4,
                "split_objects": True,
                "max_rejected": 0.2,
            },
        ),
        (1, volumes, {"size": 16}),
        (2, table, {"layout": "table", "group_by": "patient"}),
    ],
)
def test_a_merge_equals_a_build_of_both_sources(seed, write, options, tmp_path):
    rng, src, rows = np.random.default_rng(seed), tmp_path / "src", [f"{HEADER}\n"]
    options = options | {"workers": 0}
    for name, classes in {"lab": ("cell", "dust"), "clinic": ("ant", "cell")}.items():
        write(rng, src / name, classes)
        maskrecords.build(src / name, tmp_path / name, **options)
        if write is table:
            rows.append((src / f"{name}.rows").read_text())
            (src / name / "table.csv").unlink()
    if write is table:
        (src / "table.csv").write_text("".join(rows))
    built, merged = tmp_path / "built", tmp_path / "merged"
    maskrecords.build(src, built, **options)
    result = maskrecords.merge([tmp_path / "lab", tmp_path / "clinic"], merged, workers=0)

    assert records_by_key(merged) == records_by_key(built)
    assert described(merged) == described(built)
    assert (result.decoded, result.copied) == (0, len(described(built)))
    ours, theirs = (maskrecords.open_dataset(out) for out in (merged, built))
    same = {
        *("classes", "labels", "statistics", "splits", "shapes", "max_instances", "tallies"),
        *("channels", "depth", "dtype", "no_data", "image_formats", "rejected", "split_by"),
        "folds",
    }
    assert ours.manifest.model_dump(include=same) == theirs.manifest.model_dump(include=same)
    assert [r.path for r in ours.rejections()] == [r.path for r in theirs.rejections()]
    for name in ("size", "resize", "overlap"):
        assert ours.manifest.options[name] == theirs.manifest.options[name]
    assert len(result.folds) == 2 * (write is table)
    assert any("same patient" in warning for warning in result.warnings) == (write is table)
    field = "part_2" if write is table else "part"
    assert {one.key: one.metadata for one in maskrecords.read_samples(merged)} == {
        f"{name}/{one.key}": one.metadata | {field: name}
        for name in ("lab", "clinic")
        for one in maskrecords.read_samples(tmp_path / name)
    }
