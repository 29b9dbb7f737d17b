"""Which file a relative path means, in a flag, in a config file and in a manifest."""

import functools
import shutil

import numpy as np
import pandas as pd
import pytest

import maskrecords
from maskrecords import UsageError
from tests.support.surveys import PHOTO, ids, write

RIGHT, WRONG = "1,cat\n2,dog\n", "1,ant\n2,bee\n"


def pictures(folder, picture):
    return {f"{folder}/{number}.png": picture for number in range(4)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project's folder with a source, seen from another folder."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    files = pictures("photos/images", PHOTO) | pictures("photos/masks", ids(1, 2))
    return write(tmp_path / "project [1]", files | {"build.yaml": "classes: table.csv"})


def dry_run(project, **options):
    return maskrecords.build(project / "photos", project / "out", dry_run=True, **options)


@pytest.mark.parametrize(
    "tables",
    [
        {"table.csv": RIGHT},
        {"photos/table.csv": RIGHT},
        {"table.csv": RIGHT, "../elsewhere/table.csv": RIGHT},
        {"photos/table.csv": RIGHT, "../elsewhere/table.csv": RIGHT},
    ],
)
def test_a_files_table_is_found_beside_it_or_in_the_source(project, caplog, tables):
    write(project, tables)
    found = dry_run(project, config=project / "build.yaml", allow_unused="table.csv")
    assert found.classes == ["cat", "dog"]
    assert "current folder" not in caplog.text


def test_only_the_current_folder_having_it_gives_a_warning(cli, project):
    write(".", {"table.csv": RIGHT})
    arguments = project / "photos", project / "out", "--config", project / "build.yaml"
    outcome = cli("build", *arguments, "--dry-run", "--json")
    assert outcome.json["classes"] == ["cat", "dog"]
    assert "`classes: table.csv` is read from the current folder" in outcome.err


@pytest.mark.parametrize("own", ["table.csv", "photos/table.csv"])
def test_another_table_in_the_current_folder_stops_the_build(project, monkeypatch, own):
    write(project, {own: RIGHT, "../elsewhere/table.csv": WRONG})
    with pytest.raises(UsageError, match="to have one meaning") as stopped:
        dry_run(project, config=project / "build.yaml")
    assert f"{project / own} from this file's folder" in str(stopped.value)

    monkeypatch.chdir(project)
    assert dry_run(project, config="build.yaml").classes == ["cat", "dog"]


def test_a_flags_table_is_the_current_folders_before_the_sources(project):
    write(project, {"photos/table.csv": WRONG, "../elsewhere/table.csv": RIGHT})
    found = dry_run(project, classes="table.csv", allow_unused="table.csv")
    assert found.classes == ["cat", "dog"]


def test_a_flags_folder_is_the_current_folders_if_the_sources_has_no_picture(project):
    (project / "photos/masks").rename("masks")
    (project / "photos/masks").mkdir()
    assert dry_run(project, masks="masks", mask_values="classes").classes == ["1", "2"]


@pytest.mark.parametrize("masks", ["masks", "masks/*.png", "m*/*.png", "**/masks"])
def test_a_files_masks_are_the_sources_before_those_beside_it(project, masks):
    others = pictures("masks", ids(3)) | pictures("../elsewhere/masks", ids(4))
    write(project, others | {"build.yaml": {"masks": masks, "mask_values": "classes"}})
    assert dry_run(project, config=project / "build.yaml").classes == ["1", "2"]


@pytest.mark.parametrize("masks", ["drawn", "drawn/*.png", "d*/*.png"])
def test_a_files_masks_may_lie_beside_it(project, masks):
    (project / "photos/masks").rename(project / "drawn")
    write(project, {"build.yaml": {"masks": masks, "mask_values": "classes"}})
    assert dry_run(project, config=project / "build.yaml").classes == ["1", "2"]


def test_a_table_beside_the_file_is_found_although_a_yolo_file_there_leads_elsewhere(project):
    files = {"data.yaml": "path: set\ntrain: images\nnames: [ant, bee]", "table.csv": "0,cat"}
    write(project, files | {"set/images/a.png": PHOTO, "set/labels/a.txt": "0 .5 .5 .5 .5"})
    src, config = project / "data.yaml", project / "build.yaml"
    assert maskrecords.build(src, "out", config=config, dry_run=True).classes == ["cat"]


def test_a_saved_file_means_the_table_that_was_given(project):
    write(project, {"photos/table.csv": RIGHT, "table.csv": WRONG})
    dry_run(project, classes=project / "photos/table.csv", save_config=project / "saved.yaml")
    assert dry_run(project, config=project / "saved.yaml").classes == ["cat", "dog"]


@pytest.mark.parametrize("table", ["table.csv", "photos/table.csv"])
@pytest.mark.parametrize("file", ["saved.yaml", "conf/saved.yaml"])
def test_a_saved_file_follows_a_copy_of_the_project(project, tmp_path, table, file):
    write(project, {table: WRONG, "conf/empty": ""})
    dry_run(project, classes=project / table, save_config=project / file)
    copy = write(shutil.copytree(project, tmp_path / "copy"), {table: RIGHT})
    assert dry_run(copy, config=copy / file).classes == ["cat", "dog"]


@pytest.mark.slow
def test_an_update_keeps_the_sources_table_in_any_folder(project):
    write(project, {"photos/table.csv": RIGHT})
    maskrecords.build(project / "photos", project / "out", classes="table.csv", depth=8, workers=0)

    write(".", {"table.csv": WRONG})
    assert not maskrecords.update(project / "out", workers=0).changed
    assert not maskrecords.build(project / "photos", project / "out", depth=8, workers=0).changed
    assert maskrecords.update(project / "out", dtype="float32", dry_run=True).dtype == "float32"


@pytest.mark.slow
def test_a_kept_path_that_is_gone_gives_way_to_no_namesake(project):
    src, out = write(project / "photos", {"table.csv": RIGHT}), project / "out"
    maskrecords.build(src, out, masks="masks", classes="table.csv", workers=0)
    write(".", {"table.csv": WRONG} | pictures("masks", ids(2, 1)))

    for name, flag in (("table.csv", "--classes"), ("masks", "--masks")):
        (src / name).rename(project / name)
        for again in (maskrecords.update, functools.partial(maskrecords.build, src)):
            with pytest.raises(UsageError, match=f"(?s){flag}: expected.*The last version's"):
                again(out, workers=0)
        found = maskrecords.update(out, dry_run=True, **{flag[2:]: project / name})
        assert found.classes == ["cat", "dog"]
        (project / name).rename(src / name)

    (src / "table.csv").unlink()
    assert maskrecords.update(out, dry_run=True, classes="").samples == 4


@pytest.mark.slow
def test_what_lies_beside_the_source_follows_each_copy_or_else_stays(project, tmp_path):
    (project / "photos/masks").rename(project / "drawn")
    write(tmp_path, {"shared/table.csv": RIGHT})
    options = {"masks": project / "drawn", "classes": tmp_path / "shared/table.csv", "workers": 0}
    maskrecords.build(project / "photos", project / "out", **options)

    for number, folder in enumerate(("copy", "deeper/copy", "deeper/again")):
        project = shutil.copytree(project, tmp_path / folder)
        write(project, {f"drawn/{number}.png": ids(2)})
        result = maskrecords.update(project / "out", workers=0)
        assert (result.classes, result.instances) == (["cat", "dog"], 7 - number)


@pytest.mark.slow
def test_a_copied_project_reads_its_own_masks_and_table(project, tmp_path):
    src = write(project / "photos", {"table.csv": RIGHT})
    maskrecords.build(
        src, project / "out", masks=src / "masks", classes=src / "table.csv", workers=0
    )
    copy = shutil.copytree(project, tmp_path / "copy")

    write(src, {"table.csv": WRONG} | pictures("masks", ids(2)))
    result = maskrecords.update(copy / "out", workers=0)
    assert (result.changed, result.classes, result.instances) == (False, ["cat", "dog"], 8)


@pytest.mark.slow
def test_an_unchanged_file_does_not_switch_to_a_namesake_in_silence(cli, project):
    (project / "photos/masks").rename(project / "drawn")
    write(project, {"table.csv": RIGHT, "build.yaml": {"classes": "table.csv", "masks": "drawn"}})
    call = "build", project / "photos", project / "out", "--config", project / "build.yaml"
    assert cli(*call, "--workers", 0).status == 0

    (project / "table.csv").rename(project / "table.bak")
    write(project, {"photos/table.csv": "1,dog\n2,cat\n"})
    refused = cli(*call, "--workers", 0)
    assert (refused.status, "'cat' would become 'dog'" in refused.err) == (1, True)
    assert f"is {project}/photos/table.csv now, and was {project}/table.csv" in refused.err

    write(project, {"photos/table.csv": RIGHT} | pictures("photos/drawn", ids(2, 1)))
    assert f"{project}/photos/drawn now, and was {project}/drawn" in cli(*call, "--dry-run").err


@pytest.mark.slow
@pytest.mark.parametrize("images", ["images", "../project [1]/photos/images", None])
def test_a_file_of_annotations_finds_its_images_again(project, tmp_path, images):
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 2, 2]}
    image = {"id": 1, "file_name": "0.png", "height": 12, "width": 16}
    coco = {"images": [image], "annotations": [box], "categories": [{"id": 1, "name": "cat"}]}
    namesakes = {"photos/ann/images/0.png": PHOTO[::-1], "../elsewhere/images/0.png": PHOTO[::-1]}
    write(project, namesakes | {"photos/ann/all.json": coco, "a.yaml": "images: images"})
    src, given = (
        "photos/ann/all.json",
        {"images": images, "config": not images and project / "a.yaml"},
    )
    maskrecords.build(
        project / src, project / "out", save_config=project / "b.yaml", workers=0, **given
    )

    copy = shutil.copytree(project, tmp_path / "copy")
    shutil.rmtree(project)
    assert not maskrecords.update(copy / "out", workers=0).changed
    assert not maskrecords.build(
        copy / src, copy / "out", config=copy / "b.yaml", workers=0
    ).changed
    [sample] = maskrecords.read_samples(copy / "out")
    np.testing.assert_array_equal(sample.image, PHOTO)


@pytest.mark.slow
def test_a_data_frames_folders_are_kept_whole(project, monkeypatch):
    frame = pd.DataFrame({"image": ["0.png", "1.png"], "label": ["cat", "dog"]})
    monkeypatch.chdir(project)
    maskrecords.build(frame, project / "out", images="photos/images", workers=0)

    monkeypatch.chdir("../elsewhere")
    assert maskrecords.build(frame, project / "out", dry_run=True).samples == 2
