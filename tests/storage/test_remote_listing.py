"""Listings of object storage, whole and in parts."""

import bisect
import hashlib
import json
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import maskrecords
from maskrecords import storage
from maskrecords.storage import remote_listing
from tests.support.s3_proxy import listing_of

pytestmark = pytest.mark.slow

FOLDER = "s3://data/src"
SHAPES = {
    "flat": lambda n: f"IMG-2024-{n:07}.png",
    "parallel": lambda n: f"{['images', 'masks'][n % 2]}/{n // 2}.png",
    "sample folders": lambda n: f"stage1_train/{hashlib.md5(b'%d' % n).hexdigest()}/image.png",
    "deep": lambda n: f"a/b/c/{'/'.join(f'{n % 256:08b}')}/{n}.png",
}


def paths(files):
    return sorted(file.path for file in files)


def odd_names(rng, count):
    """Names around `/` in the order of bytes. No folder has the name of a file."""
    pieces = ["a", "a", "b", "a/", "a-", "a.b/", "a b", "b/", "é", "0"]
    return sorted({"".join(rng.choices(pieces, k=rng.randint(1, 5))) + "_" for _ in range(count)})


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(remote_listing, "_PAGE", 30)
    monkeypatch.setattr(remote_listing, "_GLANCE", 4)


def test_a_listing_takes_a_request_a_page_as_it_is_read(proxy):
    names = [f"{n:04}.png" for n in range(1100)]
    proxy.answer = listing_of([f"src/{name}" for name in names])
    files = storage.walk(FOLDER)
    first = next(files)
    assert len(proxy.requests) == 1
    assert paths([first, *files]) == names
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("seed", range(3))
def test_empty_pages_and_keys_that_the_look_never_saw_lose_nothing(proxy, small_pages, seed):
    rng = random.Random(seed)
    names = odd_names(rng, 120)
    proxy.answer = listing_of([f"src/{name}" for name in names], empty_pages=seed == 0)
    parts = pickle.loads(pickle.dumps(storage.divide_listing(FOLDER, 4)))
    names = sorted({*names, *odd_names(rng, 50), "a\U0010ffffz", "z"})
    proxy.answer = listing_of(["src-old/a", *(f"src/{n}" for n in names)], empty_pages=True)
    assert len(parts) > 1
    assert paths(storage.walk(FOLDER)) == names
    assert paths(file for part in parts for file in part.files()) == names


def test_a_listing_of_gcs_follows_its_tokens_past_empty_pages(proxy, small_pages, monkeypatch):
    """The emulator has no pages."""
    names = [f"{n:03}" for n in range(100)]

    def answer(request):
        query, size = request.query, int(request.query["maxResults"])
        keys = [key for key in (f"src/{name}" for name in names) if key.startswith(query["prefix"])]
        keys = [key for key in keys if key >= query.get("startOffset", "")]
        start = int(query.get("pageToken", 0))
        page = keys[start : start + size] if "pageToken" in query else []
        facts = {"size": "0", "updated": "2024-07-01T12:00:00.000Z"}
        fields = {"items": [{"name": key, **facts} for key in page]}
        if start + len(page) < len(keys):
            fields["nextPageToken"] = str(start + len(page))
        return 200, {"Content-Type": "application/json"}, json.dumps(fields).encode()

    proxy.answer = answer
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url)
    parts = storage.divide_listing("gs://data/src", 3)
    assert len(parts) == 3
    assert paths(file for part in parts for file in part.files()) == names


def test_parts_lose_nothing_where_folders_sort_before_other_names(s3, prefix, url, small_pages):
    names = odd_names(random.Random(0), 150)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: s3.put_object(Bucket="data", Key=f"{prefix}/{name}"), names))
    for count in (2, 7):
        parts = storage.divide_listing(url, count)
        assert len(parts) > 1
        assert paths(file for part in parts for file in part.files()) == names


def test_a_store_that_always_lists_from_the_start_is_not_divided(proxy, small_pages):
    listing = listing_of([f"src/{n:03}" for n in range(100)])

    def answer(request):
        request.target = request.target.replace("start-after", "unknown")
        return listing(request)

    proxy.answer = answer
    assert len(storage.divide_listing(FOLDER, 4)) == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_a_short_look_gives_parts_of_like_size(proxy, shape):
    names = sorted(["README", *map(SHAPES[shape], range(100_000))])
    proxy.answer = listing_of([f"src/{name}" for name in names])
    _, *others = storage.divide_listing(FOLDER, 8)

    def count(prefix):
        return bisect.bisect(names, prefix + "\uffff") - bisect.bisect_left(names, prefix)

    sizes = [sum(map(count, part.prefixes)) for part in others]
    assert max(*sizes, len(names) - sum(sizes)) < len(names) / 4
    assert len(proxy.requests) < (100 if shape == "deep" else 50)


@pytest.mark.parametrize("name", ["/etc/passwd", "a/s3://data/b.png"])
def test_a_name_that_would_lead_elsewhere_is_refused(proxy, name):
    proxy.answer = listing_of([f"src/{name}"])
    with pytest.raises(maskrecords.DataError, match=f"{FOLDER}/{name}: expected a relative"):
        storage.list_files(FOLDER)


@pytest.mark.parametrize("zone", ["UTC0", "CET-1CEST,M3.5.0,M10.5.0/3"])
def test_stamps_are_those_of_release_0_1(proxy, zone):
    """That release took Beam's seconds, as a float, times 1e9."""
    from apache_beam.io.aws.s3io import S3IO

    proxy.answer = listing_of(["src/a"], modified="2024-07-01T12:00:00.123Z")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        [file] = storage.list_files(FOLDER)
        beam = S3IO(options={})
        item = beam.client.client.list_objects_v2(Bucket="data", Prefix="src/", MaxKeys=1)
        seconds = beam._updated_to_seconds(item["Contents"][0]["LastModified"])
    time.tzset()
    assert file.stamp == round(seconds * 1e9) == 1719835200122999808
