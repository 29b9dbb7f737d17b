import json
import textwrap

import click
import pytest

from maskrecords import UsageError
from maskrecords.building.options import BuildOptions
from maskrecords.cli import group as cli_group
from maskrecords.options import PathText
from maskrecords_tfx import PipelineConfig
from maskrecords_tfx.cli import group
from maskrecords_tfx.config import SECTIONS, SET_BY_TRAINER, from_json, read_settings, to_json
from tests.support.surveys import write

FILE = """
src: photos
root: gs://bucket/root
build:
  size: 48x64
  max-rejected: 0.5
  ignore: [255, void]
  splits: {train: 0.9, eval: 0.1}
train:
  epochs: 3
  learning_rate: 1e-3
blessing:
  min_class_score: {"*": 0.2, 1: 0.5}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_the_config_and_overrides_win_option_by_option(tmp_path, encoding):
    path = tmp_path / "config.yaml"
    path.write_text(FILE, encoding=encoding, newline="\r\n")
    config = PipelineConfig.from_file(path, train={"epochs": 5}, cache=False)

    assert (config.src, config.root) == (str(tmp_path / "photos"), "gs://bucket/root")
    assert (config.build.size, config.build.max_rejected) == ((48, 64), 0.5)
    assert (config.train.epochs, config.train.learning_rate, config.cache) == (5, 0.001, False)
    assert config.blessing.min_class_score == {"*": 0.2, "1": 0.5}
    for name, kind in SECTIONS.items():
        section = getattr(config, name)
        assert kind(**from_json(to_json(section))) == section


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("src: a\nroot: b\nepochs: 3", "Put it under `train:`"),
        ("src: a\nroot: b\ntrain: {epochs: 0}", "Error: --epochs: expected"),
        ("src: a\nroot: b\ntrain: {resume: true}", "sets --resume itself"),
        ("src: a\nroot: b\ntrain: 3", "train: expected options"),
        ("src: a\nroot: b\nbuild: {sise: 3}", "Did you mean --size?"),
        ("src: a\nroot: b\nname: My pipeline", "--name: "),
        ("src: a\nroot: a/", "a ROOT other than SRC"),
        ("src: a", "expected root"),
        ("", "expected src"),
        ("- a", "expected options with values"),
        ("train: {}\ntrain: {}", "found 'train' again on line 2"),
        ("src: a\nroot: b\ntrain: {epoch: 3}", "Did you mean epochs?"),
        ("blessing: {min_score: 0.9, min-score: 0.3}", "both 'min_score' and 'min-score'"),
        ("schema_file: a\n--schema-file: b", "both 'schema_file' and '--schema-file'"),
        ("src: [", "expected YAML"),
    ],
)
def test_a_wrong_file_ends_with_status_2(cli, tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    outcome = cli("run", "--config", tmp_path / "config.yaml", command=group)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Expected SRC and ROOT"),
        (["a"], "Expected SRC and ROOT"),
        (["a", "--config", "nightly.yaml"], "beside --config, or neither, found only 'a'"),
        (["a", "b", "--config", "absent.yaml"], "expected a YAML file, found none at"),
        (["a", "b", "--min-class-score", "cell=2"], "--min-class-score: expected"),
        (["a", "b", "--epoch", "3"], "--epochs"),
    ],
)
def test_wrong_flags_end_with_status_2(cli, arguments, message):
    outcome = cli("run", *arguments, command=group)
    assert outcome.status == 2
    assert message in outcome.err


def test_the_build_section_is_read_as_the_file_of_a_build_is(tmp_path):
    section = (
        "keep: [no, 007]\nmap: {1: 007, dust: }\nclasses: names.txt\nsize: [8, 9]\ninclude: []"
    )
    (tmp_path / "names.txt").touch()
    (tmp_path / "build.yaml").write_text(section)
    (tmp_path / "all.yaml").write_text("src: a\nroot: b\nbuild:\n" + textwrap.indent(section, "  "))

    found = PipelineConfig.from_file(tmp_path / "all.yaml").build
    assert found == BuildOptions.from_keywords(config=tmp_path / "build.yaml")
    assert (found.keep, found.classes) == (("no", "007"), str(tmp_path / "names.txt"))
    assert from_json(to_json(found))["include"] == []


def test_an_override_wins_in_either_spelling(tmp_path):
    (tmp_path / "all.yaml").write_text("src: a\nroot: b\nblessing: {min_score: 0.9}")
    config = PipelineConfig.from_file(tmp_path / "all.yaml", blessing={"min-score": 0.3})
    assert config.blessing.min_score == 0.3


@pytest.mark.parametrize(
    ("section", "written", "given"),
    [
        ("train", {"steps": 9}, {"epochs": 2}),
        ("train", {"epochs": 2}, {"steps": 9}),
        ("train", {"model": "a:b"}, {"backbone": "c/d"}),
        ("train", {"size": 8, "resize": "tile", "overlap": 2}, {"size": 8, "resize": "fit"}),
        ("build", {"depth": 8}, {"dtype": "float32"}),
        ("build", {"size": 8, "resize": "tile", "split_regions": 8}, {"size": 8, "resize": "fit"}),
    ],
)
def test_an_override_sets_aside_what_cannot_go_with_it(tmp_path, section, written, given):
    (tmp_path / "all.json").write_text(json.dumps({"src": "a", "root": "b", section: written}))
    config = PipelineConfig.from_file(tmp_path / "all.json", **{section: given})
    assert getattr(config, section) == SECTIONS[section](**given)


@pytest.mark.parametrize("section", ["build: {classes: a.txt}", "build: {config: build.yaml}"])
def test_a_table_in_src_does_not_give_way_to_one_in_the_current_folder(
    tmp_path, monkeypatch, section
):
    files = {"own/photos/a.txt": "cat", "own/build.yaml": "classes: a.txt", "a.txt": "dog"}
    write(tmp_path, files | {"own/all.yaml": f"src: photos\nroot: b\n{section}"})
    found = PipelineConfig.from_file(tmp_path / "own/all.yaml")
    assert found.build.classes == "a.txt"

    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="to have one meaning"):
        PipelineConfig.from_file("own/all.yaml")
    found = PipelineConfig.from_file("own/all.yaml", build={"classes": "b.txt"})
    assert found.build.classes == "b.txt"


def test_a_path_from_the_current_folder_works_as_in_the_first_release(tmp_path, monkeypatch):
    write(tmp_path, {"own.py": "", "conf/all.yaml": "src: a\nroot: b\ntrain: {model: own.py:f}"})
    monkeypatch.chdir(tmp_path)
    assert PipelineConfig.from_file("conf/all.yaml").train.model == f"{tmp_path}/own.py:f"


def test_words_for_true_still_work_where_an_option_has_no_type(tmp_path):
    text = "src: a\nroot: b\nbuild: {save_main_session: true}\ntrain: {augment: yes}"
    (tmp_path / "all.yaml").write_text(text)
    config = PipelineConfig.from_file(tmp_path / "all.yaml")
    assert (config.build.beam_args, config.train.augment) == (("--save_main_session",), True)


@pytest.mark.parametrize(
    ("command", "others"), [("build", {"config", "dry_run", "save_config"}), ("train", {"version"})]
)
def test_each_flag_of_the_librarys_command_has_a_place_in_the_file(command, others):
    options = cli_group.get_command(None, command).params
    names = {option.name for option in options if isinstance(option, click.Option)}
    assert names - SECTIONS[command].model_fields.keys() == {"as_json", "verbose", *others}


def test_a_function_must_be_named_since_steps_may_run_elsewhere():
    with pytest.raises(UsageError, match="--model: expected text"):
        PipelineConfig(src="a", root="b", train={"model": lambda inputs, outputs: None})


def test_every_option_that_takes_a_path_starts_from_the_files_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "own.py").touch()
    paths = {
        "build": {"images": "sub/*.png", "masks": "sub", "classes": "own.py", "metadata": "own.py"},
        "train": {"keys": "own.py", "warm_start": "sub", "backbone": "sub", "model": "own.py:f"},
    }
    paths["build"] |= {"layout": "own.py:f", "preprocessing_fn": "own.py:f"}
    (tmp_path / "config.json").write_text(json.dumps({"src": "a", "root": "b", **paths}))
    settings = read_settings(tmp_path / "config.json", {})

    for name, given in paths.items():
        assert settings[name] == {option: f"{tmp_path}/{path}" for option, path in given.items()}
        fields = SECTIONS[name].model_fields
        typed = {option for option, field in fields.items() if field.annotation == PathText | None}
        assert set(given) - {"layout", "preprocessing_fn", "model"} == typed - set(SET_BY_TRAINER)


def test_a_missing_file_of_keys_is_expected_beside_the_config(tmp_path):
    (tmp_path / "nightly.yaml").write_text("src: a\nroot: b\ntrain: {keys: chosen.txt}")
    config = PipelineConfig.from_file(tmp_path / "nightly.yaml")
    assert config.train.keys == str(tmp_path / "chosen.txt")
