"""The readers' cache: its limit, its order, and the files that it must keep."""

import hashlib
import multiprocessing
import os

import pytest

import maskrecords
from maskrecords.storage import cache
from tests.support.processes import SPAWN, exit_code, in_a_process


@pytest.fixture
def files(tmp_path, cache_folder, monkeypatch):
    """Five files of 100 bytes, as `fetch` takes them, for a cache of three."""
    monkeypatch.setenv("MASKRECORDS_CACHE_GB", "310e-9")
    found = []
    for number in range(5):
        (tmp_path / str(number)).write_bytes(data := bytes([number]) * 100)
        sha256 = hashlib.sha256(data).hexdigest()
        found.append((str(tmp_path / str(number)), sha256, f"{sha256}.tfrecord"))
    return found


def cached(folder):
    return sorted(path.read_bytes()[0] for path in folder.glob("*.tfrecord"))


def hold(file, connection):
    connection.send(cache.fetch(*file))
    connection.poll(60)


def copy_together(file, start):
    start.wait(60)
    cache.copy_if_room(*file, 100)


def test_the_least_recently_used_goes_and_nothing_of_others(files, cache_folder):
    for number in (0, 1, 2):
        assert exit_code(in_a_process(cache.fetch, *files[number])) == 0
        os.utime(cache_folder / files[number][2], (number, number))
    (cache_folder / "notes.txt").write_bytes(bytes(1000))
    os.utime(cache_folder / "notes.txt", (0, 0))
    (draft := cache_folder / f"{files[4][2]}.{'0' * 32}.draft").write_bytes(b"of a killed run")
    assert exit_code(in_a_process(cache.fetch, *files[0])) == 0
    cache.fetch(*files[3])
    assert cached(cache_folder) == [0, 2, 3]
    assert (cache_folder / "notes.txt").exists()
    assert not draft.exists()


def test_a_path_that_a_live_process_was_given_stays(files, cache_folder, caplog):
    ours, theirs = multiprocessing.Pipe()
    holder = in_a_process(hold, files[0], theirs)
    assert ours.poll(60)
    for file in files[1:4]:
        cache.fetch(*file)
    assert cached(cache_folder) == [0, 1, 2, 3]
    assert "grows past MASKRECORDS_CACHE_GB" in caplog.text
    holder.kill()
    holder.join()
    cache.fetch(*files[4])
    assert cached(cache_folder) == [1, 2, 3, 4]


def test_copies_in_the_background_stop_at_the_limit_and_spare_what_is_in_use(files, cache_folder):
    start = SPAWN.Barrier(len(files))
    copiers = [in_a_process(copy_together, file, start) for file in files]
    assert [exit_code(copier) for copier in copiers] == [0] * len(files)
    first, *others = cached(cache_folder)
    assert len(others) == 2
    new = min({*range(5)} - {first, *others})
    assert not cache.copy_if_room(*files[new], 100)
    os.utime(cache_folder / files[first][2], (0, 0))
    assert cache.copy_if_room(*files[new], 100)
    assert cached(cache_folder) == sorted([new, *others])


def test_other_content_is_not_kept(files, cache_folder):
    assert cache.fetch(files[0][0], *files[1][1:]) is None
    assert not list(cache_folder.glob("*tfrecord*"))


@pytest.mark.parametrize("text", ["10GB", "-1", "nan"])
def test_a_wrong_limit_is_named(monkeypatch, text):
    monkeypatch.setenv("MASKRECORDS_CACHE_GB", text)
    with pytest.raises(maskrecords.UsageError, match=f"MASKRECORDS_CACHE_GB: .* found '{text}'"):
        cache.limit()
