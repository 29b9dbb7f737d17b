import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_data_validation as tfdv
from tfx import components
from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline

import maskrecords
from maskrecords_tfx import ExampleGen
from maskrecords_tfx.internals import reserve_loopback_port
from maskrecords_tfx.pipeline import BEAM_ARGS
from tests.support.pipelines import quick_config, run_stages
from tests.support.sources import save_image, write_source

pytestmark = pytest.mark.slow


def test_a_stock_component_reads_the_records_in_a_pipeline_of_ones_own(src, tmp_path):
    options = {"workers": 0, "splits": "train=0.5,eval=0.25,holdout=0.25"}
    examples = ExampleGen(src=str(src), root=str(tmp_path), build_options=json.dumps(options))
    pipeline = Pipeline(
        "own",
        str(tmp_path / "own"),
        components=[examples, components.StatisticsGen(examples.outputs["examples"])],
        metadata_connection_config=metadata.sqlite_metadata_connection_config(
            str(tmp_path / "own.sqlite")
        ),
        beam_pipeline_args=list(BEAM_ARGS),
    )
    for _ in pipeline.components:
        reserve_loopback_port()
    LocalDagRunner().run(pipeline)

    files = tmp_path.glob("own/StatisticsGen/statistics/*/Split-*/FeatureStats.pb")
    found = {f.parent.name: tfdv.load_stats_binary(str(f)).datasets[0].num_examples for f in files}
    splits = maskrecords.open_dataset(tmp_path / "dataset").manifest.splits
    assert found == {f"Split-{name}": split.samples for name, split in splits.items()}
    assert (len(found), sum(found.values())) == (3, 20)


def test_rejections_are_an_output_and_a_root_within_the_source_is_not_read(src):
    (src / "s003/images/image.png").write_bytes(b"not a picture")
    config = quick_config(src, src / "pipeline", build={"max_rejected": 0.1})
    result = run_stages(config, "data")

    report = json.loads(Path(result.artifacts["example-gen"]["report"]).read_text())
    assert (report["samples"], report["rejected"]) == (19, 1)
    assert [rejection["path"] for rejection in report["rejections"]] == ["s003/images/image.png"]
    assert run_stages(config, "data").steps == {"example-gen": "cached"}


def test_the_cache_follows_an_annotation_file_and_the_images_that_it_names(tmp_path):
    src = tmp_path / "src"
    names = [f"{number}.png" for number in range(6)]
    for name in names:
        save_image(src / "images" / name, np.zeros((20, 30, 3), np.uint8))

    def annotate(last_corner):
        corners = [9] * (len(names) - 1) + [last_corner]
        document = {
            "images": [
                {"id": n, "file_name": name, "height": 20, "width": 30}
                for n, name in enumerate(names)
            ],
            "annotations": [
                {"id": n, "image_id": n, "category_id": 1, "segmentation": [[1, 1, c, 1, c, c]]}
                for n, c in enumerate(corners)
            ],
            "categories": [{"id": 1, "name": "cell"}],
        }
        (src / "labels.json").write_text(json.dumps(document))

    def run():
        result = run_stages(quick_config(src, tmp_path / "root"), "data")
        return result.steps["example-gen"], result.data["decoded"]

    annotate(9)
    assert run() == ("ran", 6)
    annotate(9)
    assert run() == ("cached", 0)
    annotate(15)
    assert run() == ("ran", 1)
    save_image(src / "images" / names[0], np.full((20, 30, 3), 9, np.uint8))
    assert run() == ("ran", 1)


def test_half_a_source_publishes_nothing(tmp_path):
    write_source(tmp_path / "src", 10)
    config = quick_config(tmp_path / "src", tmp_path / "root")
    run_stages(config, "data")
    for number in range(6):
        shutil.rmtree(tmp_path / "src" / f"s{number:03}")
    with pytest.raises(maskrecords.DataError, match="--max-removed"):
        run_stages(config, "data")
    with pytest.raises(maskrecords.MaskRecordsError, match=r"the last run for data\. That run"):
        run_stages(config, "validate")


def test_a_stage_whose_outputs_were_deleted_is_named_and_runs_again(src, tmp_path):
    config = quick_config(src, tmp_path / "root")
    run_stages(config, "data")
    shutil.rmtree(tmp_path / "root/artifacts/example-gen/summaries")
    with pytest.raises(maskrecords.MaskRecordsError, match="Go on from --stage data"):
        run_stages(config, "validate")
    assert run_stages(config, "data").steps == {"example-gen": "ran"}
    assert run_stages(config, "validate").steps["anomaly-gate"] == "ran"


def test_a_stage_in_a_copied_root_never_reads_the_originals_outputs(src, tmp_path):
    run_stages(quick_config(src, tmp_path / "root"), "data")
    copy = shutil.copytree(tmp_path / "root", tmp_path / "copy")
    with pytest.raises(maskrecords.MaskRecordsError, match="Go on from --stage data"):
        run_stages(quick_config(src, copy), "validate")
    examples = run_stages(quick_config(src, copy), "data").artifacts["example-gen"]["examples"]
    assert examples.startswith(f"{copy}/")

    # Links, to the ROOT or from it to a larger disk, do not make it another ROOT.
    (tmp_path / "link").symlink_to(copy)
    elsewhere = (copy / "artifacts/example-gen").rename(tmp_path / "elsewhere")
    (copy / "artifacts/example-gen").symlink_to(elsewhere)
    result = run_stages(quick_config(src, tmp_path / "link"), "validate")
    assert result.steps["anomaly-gate"] == "ran"


def test_the_cache_never_gives_another_version_than_the_current_one(src, tmp_path):
    def run(**build):
        result = run_stages(quick_config(src, tmp_path / "root", build), "data")
        return result.steps["example-gen"], result.data["classes"]

    assert run(keep="cell") == ("ran", ["cell"])
    assert run() == ("ran", ["cell"])
    assert run(reset=True) == ("ran", ["cell", "dust"])
    assert run() == ("ran", ["cell", "dust"])
    assert run() == ("cached", ["cell", "dust"])
    shutil.rmtree(tmp_path / "root/dataset")
    assert run() == ("ran", ["cell", "dust"])
