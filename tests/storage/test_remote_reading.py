"""Reading, exporting, training and predicting with a data set on an S3 server."""

import threading

import numpy as np
import pytest
import tensorflow as tf

import maskrecords
from maskrecords import storage
from maskrecords.ops.graph import TransformGraph
from maskrecords.training.checkpoints import CheckpointFile
from tests.support.folders import file_contents
from tests.support.s3_server import wait_for_copies
from tests.support.sources import assert_samples_equal_truths

pytestmark = pytest.mark.slow


def upload(folder, url):
    for name, data in file_contents(folder).items():
        storage.write_bytes(f"{url}/{name}", data)
    return url


def contents(url):
    return {file.path: storage.read_bytes(f"{url}/{file.path}") for file in storage.walk(url)}


def shard_requests(proxy):
    return [request for request in proxy.requests if request.path.endswith(".tfrecord")]


@pytest.fixture
def out(built, url, cache_folder):
    return upload(built.out, f"{url}/out")


def test_batches_come_before_any_copy_resume_and_are_shared_out(built, out, proxy, tmp_path):
    may_copy = threading.Event()

    def hold_up_copies(request):
        if request.method == "HEAD" and request.path.endswith(".tfrecord"):
            may_copy.wait(60)
        return proxy.forward(request)

    def batches(folder):
        context = tf.distribute.InputContext(2, 1, 2)
        options = {"training": True, "size": 16, "batch_size": 8, "input_context": context}
        return maskrecords.input_fn(folder, "all", **options)

    def assert_next_are_equal(found, expected):
        tf.nest.map_structure(np.testing.assert_array_equal, next(found), next(expected))

    proxy.answer = hold_up_copies
    remote, local = batches(out), batches(built.out)
    first, expected = iter(remote), iter(local)
    assert_next_are_equal(first, expected)
    assert not list(tmp_path.glob("cache/*.tfrecord"))
    may_copy.set()

    path = tf.train.Checkpoint(iterator=first).save(tmp_path / "checkpoint")
    second = iter(remote)
    tf.train.Checkpoint(iterator=second).restore(path).assert_consumed()
    for _ in range(4):
        assert_next_are_equal(second, expected)
    del first, second

    for shard in maskrecords.open_dataset(out).shards():
        storage.delete(f"{out}/{shard.path}")
    wait_for_copies()
    for copy in tmp_path.glob("cache/*.tfrecord"):
        copy.write_bytes(b"damaged")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\.tfrecord: expected .* no file"):
        next(iter(remote))


def test_copies_replace_requests_as_far_as_the_cache_allows(
    built, out, proxy, cache_folder, monkeypatch
):
    def read_all():
        proxy.requests.clear()
        assert_samples_equal_truths(maskrecords.read_samples(out), built.truths)
        wait_for_copies()
        return len(shard_requests(proxy))

    shards = maskrecords.open_dataset(out).shards()
    room = sum(shard.size for shard in shards) - 1
    monkeypatch.setenv("MASKRECORDS_CACHE_GB", str(room / 1e9))
    read_all()
    left_out = [s for s in shards if not (cache_folder / f"{s.sha256}.tfrecord").exists()]
    assert 0 < len(left_out) < len(shards)
    assert read_all() == sum(shard.samples for shard in left_out)

    dataset = maskrecords.open_dataset(out)
    for shard in shards:
        assert storage.sha256_of(dataset.local_path(shard)) == shard.sha256
    assert read_all() == 0


def test_an_export_and_a_report_equal_those_on_a_disk(built, out, url, tmp_path):
    for source, folder in ((out, f"{url}/files"), (built.out, tmp_path / "files")):
        maskrecords.export(source, folder, format="folders")
        maskrecords.export(source, folder, format="coco")
        maskrecords.report(source, folder)
    found, expected = contents(f"{url}/files"), file_contents(tmp_path / "files")
    assert found.keys() == expected.keys()
    # The page names the data set's folder.
    differing = {name for name in found if found[name] != expected[name]}
    assert differing <= {"index.html", ".maskrecords-report.json"}

    storage.write_bytes(f"{url}/files/index.html", b"edited")
    with pytest.raises(maskrecords.UsageError, match=r"index\.html: expected nothing there"):
        maskrecords.report(out, f"{url}/files")


def test_a_graph_is_loaded_from_its_url(out):
    assert TransformGraph(f"{out}/{maskrecords.open_dataset(out).manifest.transform}").channels == 3
    with pytest.raises(maskrecords.UsageError, match="found no SavedModel"):
        TransformGraph(out)


def test_a_checkpoint_is_replaced_and_restored(url):
    state = tf.train.Checkpoint(step=tf.Variable(0))
    for step in (1, 2):
        state.step.assign(step)
        CheckpointFile(url, {"seed": 0}).save(state)
    state.step.assign(0)
    found = CheckpointFile(url, {"seed": 0})
    assert found.can_resume()
    found.restore(state)
    assert state.step == 2


def test_a_model_is_trained_scored_and_used(built, out, url):
    model = f"{url}/model"
    trained = maskrecords.train(out, model, epochs=1, size=16, width=2)
    assert maskrecords.evaluate(model, out).metrics == trained.metrics
    assert any(name.endswith("checkpoint.zip") for name in contents(url))

    images = upload(built.src / "s000" / "images", f"{url}/images")
    maskrecords.predict(model, images, f"{url}/predictions")
    assert contents(f"{url}/predictions")["image.png"].startswith(b"\x89PNG")
    maskrecords.predict(model, out, f"{url}/coco", format="coco", keys=["s000"], overlay=True)
    assert contents(f"{url}/coco").keys() >= {"results.json", "s000.overlay.jpg"}
