"""Whatever happens to a valid source, a build is exact, or stops, or names the file or field.

A field that no format defines may also be kept, as metadata.

`MASKRECORDS_SEEDS` sets the number of seeds for each format and mutation.
"""

import os

import numpy as np
import pytest

from maskrecords import MaskRecordsError
from tests.support.drawn_formats import ALL_WRITERS
from tests.support.formats import found_labels, number_of, random_scene, true_labels
from tests.support.mutations import MUTATIONS
from tests.support.surveys import read, write

SEEDS = range(int(os.environ.get("MASKRECORDS_SEEDS", 3)))


def exact_in(reading):
    return {
        key: (
            number_of(reading.pixels[key]),
            found_labels(entry.label, reading.labels[key].instances),
        )
        for key, entry in reading.entries.items()
    }


@pytest.mark.parametrize("layout", ALL_WRITERS)
def test_the_untouched_source_is_exact_and_wholly_used(tmp_path, layout):
    scene = random_scene(np.random.default_rng(0))
    files = ALL_WRITERS[layout](scene)
    reading = read(write(tmp_path, files))
    assert reading.survey.layout == layout
    assert sorted(exact_in(reading).values()) == [
        (s.number, true_labels(layout, s)) for s in scene.shots
    ]
    assert reading.counts == (len(files), len(files), 0, 0, 0)
    assert sorted(reading.splits.values()) == ["eval"] * 2 + ["train"] * 6


def boxes_of(labels):
    return {box for _, box in labels[1]}


def check(layout, scene, files, mutation, reading):
    survey = reading.survey
    assert reading.counts.listed == len(files)
    unused = {one.path for one in survey.unused}
    said = "\n".join([reading.notes, *unused, *reading.rejected, *reading.rejected.values()])
    kept = {name for entry in reading.entries.values() for name in entry.metadata or ()}
    assert mutation.must_name in said or mutation.must_name in {*reading.images, *kept}
    is_named = any(path in said for path in mutation.touched)
    is_gone = not any(path in files for path in mutation.touched)

    seen = set()
    for key, (number, labels) in exact_in(reading).items():
        if number is None:
            assert reading.entries[key].images[0].path in mutation.touched, f"{key} is no photo"
            continue
        seen.add(number)
        truth = true_labels(layout, scene.shots[number])
        if labels == truth or not reading.entries[key].is_labelled:
            continue
        names = {labels[0], *(name for name, _ in labels[1])} - {None, truth[0], *dict(truth[1])}
        # A folder's new name is the new class. Without its table, a class has only its number.
        is_renamed = all(
            name.isdigit() or any(f"{name}/" in path for path in mutation.touched) for name in names
        )
        if names and is_renamed and boxes_of(labels) == boxes_of(truth):
            continue
        if mutation.says_empty:
            assert labels == (None, [])
            assert f"shot{number}." in mutation.says_empty
            continue
        assert is_named or key in reading.notes, f"{key} has {labels} in place of {truth}"
    for number in set(range(len(scene.shots))) - seen:
        is_listed = f"shot{number}" in said or f"ulm_{number}" in said
        assert is_listed or (is_named and not is_gone), f"shot {number} vanished"


@pytest.mark.parametrize("mutate", MUTATIONS)
@pytest.mark.parametrize("layout", ALL_WRITERS)
def test_a_mutated_source_is_exact_or_stops_or_names_the_cause(tmp_path, layout, mutate):
    for seed in SEEDS:
        rng = np.random.default_rng([seed, len(layout)])
        scene = random_scene(rng)
        files = ALL_WRITERS[layout](scene)
        mutation = mutate(rng, files)
        try:
            reading = read(write(tmp_path / str(seed), files))
        except MaskRecordsError:
            assert not mutation.is_harmless, mutation
            continue
        try:
            check(layout, scene, files, mutation, reading)
        except AssertionError as error:
            error.add_note(f"Seed {seed}: {mutation}")
            raise
