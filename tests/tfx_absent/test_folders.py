from maskrecords_tfx import folders
from maskrecords_tfx.kubeflow import run_folders


def test_the_last_pushed_model_is_the_highest_number_that_was_copied_to_the_end(tmp_path):
    files = ("999/saved_model.pb", "1000/saved_model.pb", "1001/fingerprint.pb", "x/saved_model.pb")
    for file in files:
        (tmp_path / "serving" / file).parent.mkdir(parents=True)
        (tmp_path / "serving" / file).touch()
    assert folders.pushed_models(str(tmp_path)) == [f"{tmp_path}/serving/{n}" for n in (1000, 999)]


def test_a_new_run_deletes_old_and_failed_ones_and_nothing_else(tmp_path):
    old, last, failed = (f"2026010{day}T020000.000000Z" for day in "123")
    for name in (old, last, failed, "mine"):
        (tmp_path / "runs" / name / "examples").mkdir(parents=True)
        if name != failed:
            (tmp_path / "runs" / name / "examples/manifest.json").touch()
    run_folders.start(str(tmp_path), keep=2)
    assert {path.name for path in (tmp_path / "runs").iterdir()} == {last, "mine"}
