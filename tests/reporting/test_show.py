import numpy as np
import pytest
from PIL import Image

import maskrecords
from maskrecords.reporting import panels
from maskrecords.samples import runs
from tests.support.sources import nearest

pytestmark = pytest.mark.slow

SIZE = (24, 32)


def panels_of(built, **options):
    dataset = maskrecords.input_fn(built.out, "all", batch_size=4, normalize="none", **options)
    batch = next(iter(dataset))
    assert maskrecords.show(batch).width > 1000
    return panels.make_panels(panels.named_parts(batch), 4)


def dense(panel):
    return [runs.to_mask(mark.mask, panel.image.shape[:2]) for mark in panel.marks]


@pytest.mark.parametrize(
    "options",
    [
        {"targets": ("stack", "boxes"), "batching": "ragged"},
        {"targets": "sparse", "size": SIZE, "resize": "stretch", "as_supervised": True},
        {"targets": "sparse", "size": SIZE, "resize": "stretch", "window": 2},
    ],
    ids=["ragged", "supervised", "windows"],
)
def test_panels_hold_the_masks_of_the_source(built, options):
    for panel, truth in zip(
        panels_of(built, **options), list(built.truths.values())[:4], strict=True
    ):
        shape = options.get("size", truth.image.shape[:2])
        assert panel.image.shape[:2] == shape
        np.testing.assert_array_equal(dense(panel), [nearest(m, shape) for _, m in truth.masks])


def test_mini_masks_return_to_their_boxes_and_grid_cells_are_marked():
    image, grid = np.zeros((1, 20, 40, 1), np.uint8), np.zeros((1, 2, 4, 1, 7), np.float32)
    grid[0, 1, 2, 0, [4, 6]] = 1
    batch = {
        "image": image,
        "mini_masks": np.array([[[[1, 0], [0, 0]], [[0, 0], [0, 0]]]]),
        "boxes": np.array([[[0.5, 0.25, 1, 0.75], [0, 0, 0, 0]]]),
        "classes": np.array([[3, 0]]),
    }
    [[mark]] = (panel.marks for panel in panels.make_panels(batch, 1))
    np.testing.assert_array_equal(mark.mask, runs.from_box(10, 10, 15, 20))
    assert mark.class_id == 3
    [[cell]] = (panel.marks for panel in panels.make_panels(panels.named_parts((image, grid)), 1))
    assert (cell.class_id, cell.box) == (2, (0.5, 0.5, 1, 0.75))


def test_the_sheet_changes_where_a_mask_or_a_weight_of_zero_is():
    image = np.full((1, 288, 288, 3), 100, np.uint8)
    nothing, area = np.zeros((2, 1, 288, 288), np.int32)
    area[0, 10:40, 100:120] = 1
    plain = np.asarray(maskrecords.show((image, nothing[..., None], 1 - nothing)))
    corner = np.argwhere((plain == 100).all(axis=2) & (np.roll(plain, -50, 0) == 100).all(axis=2))
    origin = corner[-1] - [287 - 50, 287]
    for batch in [(image, area[..., None], 1 - nothing), (image, nothing[..., None], 1 - area)]:
        changed = np.argwhere((np.asarray(maskrecords.show(batch)) != plain).any(axis=2)) - origin
        np.testing.assert_array_equal(changed[[0, -1]], [[10, 100], [39, 119]])


def test_a_notebook_gets_a_png():
    sheet = maskrecords.show(np.linspace(-2, 2, 600).reshape(2, 10, 10, 3))
    assert sheet._repr_png_().startswith(b"\x89PNG")


def test_the_command_shows_the_augmentation_and_replaces_its_own_sheet(cli, built, tmp_path):
    path, sheets = tmp_path / "sheet.png", []
    for flags in ([], ["--augment", "flip=both,color"]):
        outcome = cli("show", built.out, "-n", 4, "--out", path, "--json", *flags)
        assert (outcome.status, outcome.json["path"]) == (0, str(path))
        sheets.append(np.asarray(Image.open(path)))
    assert sheets[0].shape == sheets[1].shape
    assert (sheets[0] != sheets[1]).any()


def test_another_picture_is_not_replaced(cli, built, tmp_path):
    Image.new("L", (3, 3)).save(tmp_path / "photo.png")
    assert cli("show", built.out, "--out", tmp_path / "photo.png").status == 2
    assert Image.open(tmp_path / "photo.png").size == (3, 3)


@pytest.mark.parametrize(
    ("batch", "options", "message"),
    [
        ({"pixels": np.zeros((1, 4, 4, 3))}, {}, "found \\['pixels'\\]"),
        (np.zeros((4, 4)), {}, "found \\(4, 4\\)"),
        (np.zeros((1, 4, 4, 3)), {"augment": "flip"}, "Give them to `input_fn`"),
        ({"image": np.zeros((1, 4, 4, 3)), "semantic": np.zeros((1, 2, 2))}, {}, "Resize both"),
    ],
)
def test_wrong_calls(batch, options, message):
    with pytest.raises(maskrecords.UsageError, match=message):
        maskrecords.show(batch, **options)


def test_a_folder_is_shown_with_the_choices_that_input_fn_takes(cli, built, tmp_path):
    weights = {"s001": 0.25, "s002": 0, "s003": 1.5, "s007": 1}
    choice = {"split": "all", "keys": list(weights), "classes": {"dust": "dirt"}}
    options = {"size": SIZE, "targets": ("semantic", "key"), "sampling": weights}
    batches = maskrecords.input_fn(built.out, **choice, **options, batch_size=4, training=True)
    rows = "".join(f"{key};{weight}\n".replace(".", ",") for key, weight in weights.items())
    (tmp_path / "keys.csv").write_text(f"key;Weight\n{rows}")
    flags = ["--split", "all", "--keys", tmp_path / "keys.csv", "--sampling", "weight"]
    flags += [
        "--map",
        "dust=dirt",
        "--keep",
        "dirt",
        "--size",
        "24x32",
        "--targets",
        "semantic,key",
    ]

    cli("show", built.out, "--out", tmp_path / "sheet.png", *flags)

    expected = maskrecords.show(batches, classes=["background", "dirt"])
    np.testing.assert_array_equal(Image.open(tmp_path / "sheet.png"), expected)
    np.testing.assert_array_equal(maskrecords.show(built.out, **choice, **options), expected)
    np.testing.assert_array_equal(maskrecords.show(batches, classes=choice["classes"]), expected)


def test_a_folder_still_takes_names_by_id(built):
    sheet = maskrecords.show(built.out, n=2, classes=["background", "cell", "dust"])

    np.testing.assert_array_equal(sheet, maskrecords.show(built.out, n=2))
