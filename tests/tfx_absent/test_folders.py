from maskrecords_tfx import folders


def test_the_last_pushed_model_is_the_highest_number_that_was_copied_to_the_end(tmp_path):
    files = ("999/saved_model.pb", "1000/saved_model.pb", "1001/fingerprint.pb", "x/saved_model.pb")
    for file in files:
        (tmp_path / "serving" / file).parent.mkdir(parents=True)
        (tmp_path / "serving" / file).touch()
    assert folders.pushed_models(str(tmp_path)) == [f"{tmp_path}/serving/{n}" for n in (1000, 999)]
