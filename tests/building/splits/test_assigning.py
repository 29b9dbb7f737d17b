"""Folds and stratified splits, judged by counting in plain Python."""

import collections

import numpy as np
import pytest

from maskrecords.building.splits.assigning import Assignment
from maskrecords.building.splits.members import Member
from maskrecords.building.splits.rule import UNASSIGNED, Slot, SplitRule

NEW = Slot(UNASSIGNED)


def assign(members, **rule):
    """Returns the members in their slots, and the notes."""
    done = Assignment(members, SplitRule(**rule), {member.slot.split for member in members})
    names = done.members.split_names
    slots = zip(done.splits.tolist(), done.folds.tolist(), strict=True)
    placed = [
        member._replace(slot=Slot(names[split], None if fold < 0 else fold))
        for member, (split, fold) in zip(members, slots, strict=True)
    ]
    return placed, "\n".join(done.notes())


def labelled(counts, prefix=""):
    return [
        Member(f"{prefix}{name}{number}", NEW, 1, {name: 1})
        for name, count in counts.items()
        for number in range(count)
    ]


def spread(members, folds):
    counts = collections.Counter(member.slot.fold for member in members)
    return max(counts[fold] for fold in range(folds)) - min(counts[fold] for fold in range(folds))


@pytest.mark.parametrize("seed", range(20))
def test_folds_differ_by_at_most_one_sample_in_all_and_of_each_label(seed):
    rng = np.random.default_rng(seed)
    folds, counts = int(rng.integers(2, 8)), {name: int(rng.integers(2, 25)) for name in "abcd"}
    placed, _ = assign(labelled(counts), folds=folds, stratifies=True, seed=seed)
    assert spread(placed, folds) <= 1
    for name in counts:
        assert spread([member for member in placed if name in member.classes], folds) <= 1
    assert all((split == "eval") == (fold == 0) for _, (split, fold), *_ in placed)


def patients_with_several_classes(rng):
    """Each class has five patients, who are chosen so that five folds can each have one."""
    classes = collections.defaultdict(set)
    for name in "abcdef":
        for fold in range(5):
            classes[f"p{fold}{rng.integers(4)}"].add(name)
    return [
        Member(patient, NEW, 1, dict.fromkeys(names, 1))
        for patient, names in classes.items()
        for _ in range(rng.integers(1, 9))
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_class_with_five_patients_is_in_each_fold_though_they_have_other_classes(seed):
    members = patients_with_several_classes(np.random.default_rng(seed))
    placed, notes = assign(members, folds=5, stratifies=True, seed=seed)
    assert len({(one.group, one.slot) for one in placed}) == len({one.group for one in placed})
    assert len({(name, one.slot.fold) for one in placed for name in one.classes}) == 6 * 5
    assert not notes


def test_stratified_splits_meet_their_shares_and_the_rarest_classes_are_learned():
    counts = {"common": 70, "rare": 10} | {f"single{number}-": 1 for number in range(10)}
    shares = {"train": 0.7, "eval": 0.2, "test": 0.1}
    placed, notes = assign(labelled(counts), shares=shares, stratifies=True, folds=3)
    found = collections.Counter((*one.classes, one.slot.split) for one in placed)
    for split, share in shares.items():
        assert found["rare", split] == pytest.approx(10 * share, abs=1)
        assert sum(one.slot.split == split for one in placed) == pytest.approx(90 * share, abs=1.1)
    assert all(found[name, "train"] for name in counts)
    assert all((one.slot.fold is None) == (one.slot.split == "test") for one in placed)
    assert "too few samples to be in each of the 3 splits: single0- (1)" in notes


def test_the_order_of_the_samples_does_not_matter_and_the_seed_does():
    members = patients_with_several_classes(np.random.default_rng(0)) + labelled({"x": 20})

    def slots(members, seed):
        placed, _ = assign(members, folds=5, stratifies=True, seed=seed)
        return {one.group: one.slot for one in placed}

    assert slots(members, 0) == slots(members[::-1], 0) != slots(members, 1)


def test_new_samples_move_none_and_join_their_groups_or_fill_the_gaps():
    first, notes = assign(labelled({"a": 12, "b": 3}), folds=5, stratifies=True)
    assert "too few samples to be in each of the 5 folds: b (3)" in notes
    added = [Member("a0", NEW, 1, {"a": 1}), *labelled({"a": 7, "b": 2}, "new-")]
    second, notes = assign([*first, *added], folds=5, stratifies=True)
    assert second[: len(first)] == first
    assert second[len(first)].slot == first[0].slot
    assert (spread(second, 5), notes) == (0, "")


def test_the_source_s_splits_hold_and_only_train_and_eval_have_folds():
    splits = ["train"] * 9 + ["eval"] * 3 + ["test"] * 2
    members = [Member(str(number), Slot(split), 1) for number, split in enumerate(splits)]
    placed, _ = assign([*members, Member("unknown", Slot("train"), 0)], folds=4)
    assert [one.slot.split for one in placed] == [*splits, "train"]
    assert sorted(one.slot.fold for one in placed[:12]) == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert [one.slot.fold for one in placed[12:]] == [None] * 3


def test_what_the_source_s_folds_lack_is_said():
    rows = [("p", 0, "a"), ("p", 1, "a"), ("q", 1, "b"), ("r", 1, "b")]
    members = [Member(group, Slot("train", fold), 1, {name: 1}) for group, fold, name in rows]
    _, notes = assign(members, folds=2, first_fold=0)
    assert "not in every fold: b (not in 0)" in notes
    assert "folds divide 1 group" in notes
    assert "no sample: 2" in assign(members, folds=3, first_fold=0)[1]
