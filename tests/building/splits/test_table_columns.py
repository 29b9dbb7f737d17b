"""Groups and folds that come from a table's columns."""

import contextlib

import pytest

import maskrecords
from maskrecords import UsageError
from maskrecords.sources import tabular
from tests.support.division import scanned, small_limits
from tests.support.surveys import PHOTO, block, write


def build(folder, column, cells, **options):
    """Returns the samples by number, and the notes."""
    rows = [f"{n}.png,cat,{cell}" for n, cell in enumerate(cells)]
    files = {f"{n}.png": PHOTO for n in range(len(cells))}
    src = write(folder / "src", files)
    (src / "labels.csv").write_text("\n".join([f"path,label,{column}", *rows]))
    result = maskrecords.build(src, folder / "out", workers=0, **options)
    samples = {int(one.key): one for one in maskrecords.read_samples(folder / "out")}
    return [samples[n] for n in sorted(samples)], "\n".join(result.notes)


def slots(samples):
    return [(one.split, one.fold) for one in samples]


@pytest.mark.slow
@pytest.mark.parametrize(("first", "options"), [("{}", {"folds": 3}), ("{}.0", {})])
def test_a_group_keeps_its_split_however_it_is_spelt(tmp_path, monkeypatch, first, options):
    cells = [first.format(n) for n in range(12)]
    with monkeypatch.context() as patch:
        patch.setattr(tabular, "group_in", str)  # Release 0.1.0 stored the cell as it was.
        before, _ = build(tmp_path, "patient", cells, group_by="patient", **options)
    for times, spelling in [(2, "{}.0"), (3, "{}")]:
        after, notes = build(tmp_path, "patient", [spelling.format(n) for n in range(12)] * times)
        assert slots(after) == slots(before) * times
        assert "no longer" not in notes


@pytest.mark.slow
def test_a_group_that_was_stored_twice_stays_until_it_is_divided_anew(tmp_path, monkeypatch):
    cells = [f"{n}{end}" for end in ("", ".0") for n in range(8)]
    with monkeypatch.context() as patch:
        patch.setattr(tabular, "group_in", str)
        before, _ = build(tmp_path, "patient", cells, group_by="patient")
    after, notes = build(tmp_path, "patient", cells)
    assert slots(after) == slots(before)
    assert "give --split-seed 1" in notes
    after, notes = build(tmp_path, "patient", cells, split_seed=1)
    assert slots(after[:8]) == slots(after[8:])
    assert "without .0" not in notes


@pytest.mark.slow
def test_notes_on_a_column_of_folds(tmp_path):
    cells = [1, 2, 3, 1, 2, 3, "test"]
    _, notes = build(tmp_path, "fold", cells, stratify=True)
    assert "in spite of --stratify. To divide the samples anew, give --folds 3." in notes
    assert "leave out" not in notes
    assert "puts 6 samples one fold higher" in build(tmp_path, "fold", [*cells, 0])[1]
    assert "one fold higher" not in build(tmp_path, "fold", [*cells, 0])[1]


@pytest.mark.parametrize("limits", [contextlib.nullcontext, small_limits])
def test_a_table_beside_the_source_gives_groups_and_folds(tmp_path, limits):
    files = {f"images/s{n:02}.png": PHOTO for n in range(24)}
    src = write(tmp_path / "src", files | {f"masks/s{n:02}.png": block() for n in range(24)})
    rows = [f"s{n:02},{n // 2}{'.0' * (n % 2)},{n % 3 if n else 'test'},x" for n in range(24)]
    table = tmp_path / "folds.csv"
    table.write_text("\n".join(["filename,patient,kfold,split", *rows]))
    with limits():
        found, _ = scanned(src, metadata=table, fold_column="kfold", group_by="patient")
        notes = "\n".join(scanned(src, metadata=table)[0]["notes"])
        with pytest.raises(UsageError, match="Give the table as --metadata FILE"):
            scanned(src, fold_column="kfold")
        with pytest.raises(UsageError, match=r"expected one of the columns of .*folds\.csv"):
            scanned(src, metadata=table, fold_column="cv")
        with pytest.raises(UsageError, match=r"expected a fold from 0 .* found 'x'"):
            scanned(src, metadata=table, fold_column="split")
    assert slots(found["samples"]) == [("test", None), *((None, n % 3) for n in range(1, 24))]
    assert [one.group for one in found["samples"]] == [str(n // 2) for n in range(24)]
    assert "'kfold'" in notes
    assert "'split'" in notes
    assert "give --fold-column kfold." in notes


def test_a_table_of_groups_gives_folds_to_a_table_of_labels(tmp_path):
    labels = "path,label,patient\na.png,cat,7.0\nb.png,cat,7\nc.png,dog,8"
    src = write(tmp_path / "src", {f"{name}.png": PHOTO for name in "abc"})
    (src / "labels.csv").write_text(labels)
    (table := tmp_path / "folds.csv").write_text("patient,cv\n7,0\n8.0,1")
    found, _ = scanned(src, metadata=table, group_by="patient", fold_column="cv")
    assert [(one.group, one.fold) for one in found["samples"]] == [("7", 0), ("7", 0), ("8", 1)]
