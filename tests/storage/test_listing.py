"""A local folder's listing, whole and in parts."""

import os
import pickle
import random
import tracemalloc

import pytest

from maskrecords import storage

NAMES = ["a", "b", "images", "x y", "é", "[1]", "*", os.fsdecode(b"\xff"), "lost+found"]


def touch(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def grow(root, rng):
    """Adds files, folders, and links to files, to folders above and beside, and to nothing."""
    paths = [root, *(path for path in sorted(root.rglob("*")) if not path.is_symlink())]
    for _ in range(40):
        path = rng.choice([path for path in paths if path.is_dir()]) / rng.choice(NAMES)
        if os.path.lexists(path):
            continue
        kind = rng.random()
        if kind < 0.1:
            path.symlink_to(rng.choice([*paths, root / "gone", path]))
            continue
        if kind < 0.5:
            path.mkdir()
        else:
            path.write_bytes(bytes(rng.randrange(5)))
        paths.append(path)


def walked_by_os(root):
    found = []
    for folder, folders, names in os.walk(root, followlinks=True):
        here = root / folder
        above = {path.resolve() for path in [here, *here.parents] if path.is_relative_to(root)}
        folders[:] = [n for n in folders if n != "lost+found" and (here / n).resolve() not in above]
        for path in (here / name for name in names):
            facts = (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else (0, 0)
            found.append((str(path.relative_to(root)), *facts))
    return sorted(found)


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_give_each_file_once_even_if_it_came_after_the_look(tmp_path, seed):
    rng = random.Random(seed)
    grow(tmp_path, rng)
    parts = pickle.loads(pickle.dumps(storage.divide_listing(str(tmp_path), rng.randint(1, 7))))
    grow(tmp_path, rng)
    expected = walked_by_os(tmp_path)
    assert storage.list_files(str(tmp_path)) == expected
    assert sorted(file for part in parts for file in part.files()) == expected


def test_a_folder_that_became_a_file_is_listed_once(tmp_path):
    (tmp_path / "a").mkdir()
    parts = storage.divide_listing(str(tmp_path), 3)
    (tmp_path / "a").rmdir()
    (tmp_path / "a").touch()
    assert [file.path for part in parts for file in part.files()] == ["a"]


@pytest.mark.parametrize(
    "path_of",
    [
        lambda n: f"{n}.png",
        lambda n: f"{['images', 'masks'][n % 2]}/{n}.png",
        lambda n: f"stage1_train/{n}/image.png",
        lambda n: f"a/b/c/{'/'.join(f'{n % 64:06b}')}/{n}.png",
    ],
)
def test_the_parts_are_of_like_size(tmp_path, path_of):
    touch(tmp_path, map(path_of, range(600)))
    sizes = [len(list(part.files())) for part in storage.divide_listing(str(tmp_path), 4)]
    assert sum(sizes) == 600
    assert max(sizes) < 200


def test_neither_the_look_nor_the_walk_holds_a_large_folder(tmp_path):
    touch(tmp_path, map(str, range(4000)))
    tracemalloc.start()
    parts = storage.divide_listing(str(tmp_path), 2)
    count = sum(1 for part in parts for _ in part.files())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000
    assert peak < 300_000
