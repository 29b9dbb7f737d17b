"""Real builds that are killed, interrupted, starved of disk or run twice at once."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pyarrow.parquet as pq
import pytest

import maskrecords
from maskrecords.layouts import Entry, Layout
from tests.support import kill_at_each_step, slow_layout
from tests.support.folders import records_by_key
from tests.support.processes import MASKRECORDS, is_alive, running, wait_until
from tests.support.sources import save_image, write_source

pytestmark = pytest.mark.slow

SLOW = ("--layout", slow_layout.REFERENCE, "--max-removed", 1, "--workers", 2)


def assert_one_of(out, *states):
    assert maskrecords.verify(out).ok
    found = records_by_key(out)
    assert found in states
    return states.index(found)


def wait_until_gone(processes):
    wait_until(lambda: not any(map(is_alive, processes)), "the build's processes to end", 20)


def test_a_kill_before_any_change_to_a_file_leaves_one_whole_version(own, tmp_path):
    old = records_by_key(own.out)
    changed, removed = [sample.key for sample in maskrecords.read_samples(own.out, "eval")][:2]
    save_image(own.src / changed / "images/image.png", ~own.truths[changed].image)
    shutil.rmtree(own.src / removed)
    script = kill_at_each_step.__file__
    subprocess.run([sys.executable, script, own.src, own.out, tmp_path / "copies"], check=True)

    copies = sorted((tmp_path / "copies").iterdir(), key=lambda path: int(path.name))
    new = records_by_key(copies[-1])
    states = [assert_one_of(copy, old, new) for copy in copies]
    assert len(states) > 12
    assert states == sorted(states)
    assert states.count(1) > 1 < states.count(0)
    decoded = []
    for copy in copies:
        decoded.append(maskrecords.build(own.src, copy, workers=0).decoded)
        assert (records_by_key(copy), records_by_key(copy, 1)) == (new, old)
        assert not list(copy.rglob("*.draft"))
    assert decoded.count(0) > states.count(1), "Finished but unpublished work must be reused."


def test_kills_at_seeded_moments_of_the_whole_command(own, tmp_path):
    old = records_by_key(own.out)
    write_source(own.src, 100, seed=1, prefix="new")
    whole = shutil.copytree(own.out, tmp_path / "whole")
    start = time.monotonic()
    subprocess.run([*MASKRECORDS, "build", own.src, whole], check=True, capture_output=True)
    duration, new = time.monotonic() - start, records_by_key(whole)

    rng = random.Random(0)
    for moment in range(4):
        with running(*MASKRECORDS, "build", own.src, own.out) as build:
            time.sleep(duration * (moment + rng.random()) / 5)
            helpers = build.children(recursive=True)
        wait_until_gone(helpers)
        assert_one_of(own.out, old, new)
    maskrecords.build(own.src, own.out, workers=0)
    assert_one_of(own.out, new)


@pytest.fixture
def underway(own, tmp_path):
    """A real build of 300 slow samples that has finished a shard, and its helper processes."""
    write_source(own.src, 280, seed=1, prefix="new", shapes=[(8, 8)])
    (tmp_path / "temporary").mkdir()
    environment = {**os.environ, "TMPDIR": str(tmp_path / "temporary")}
    with running(*MASKRECORDS, "build", own.src, own.out, *SLOW, env=environment) as build:
        wait_until(lambda: list(own.out.glob(".work/*/*.parquet")) or build.poll(), "a receipt")
        assert build.poll() is None, build.stderr.read()
        yield build, build.children(recursive=True)


def test_a_dead_worker_ends_the_build_and_the_next_reuses_its_work(cli, own, built, underway):
    build, helpers = underway
    os.kill(slow_layout.drawn(own.src)[0][0], signal.SIGKILL)
    _, errors = build.communicate(timeout=60)
    assert build.returncode == 1
    assert "a worker died" in errors
    assert "Traceback" not in errors
    wait_until_gone(helpers)
    assert_one_of(own.out, records_by_key(built.out))

    finished = sum(pq.read_metadata(path).num_rows for path in own.out.glob(".work/*/*.parquet"))
    result = cli("build", own.src, own.out, *SLOW, "--workers", 0, "--json").json
    assert (result["samples"], result["decoded"]) == (300, 300 - finished)


@pytest.mark.parametrize("workers", [1, 2, None])
def test_a_worker_that_dies_names_its_sample(own, workers):
    class Fatal:
        def draw(self, frame, labels):
            if frame.path.startswith("s007"):
                os.kill(os.getpid(), signal.SIGKILL)

    class Deadly(Layout):
        def scan(self):
            files = (file for file in self.source.files if file.path.endswith("image.png"))
            return [Entry(file.path[:4], (file,), (Fatal(),)) for file in files]

    with pytest.raises(maskrecords.MaskRecordsError, match="while on the sample s007"):
        maskrecords.build(own.src, own.out, layout=Deadly, workers=workers)


def test_a_second_build_is_refused_and_ctrl_c_leaves_no_process(cli, own, built, underway):
    build, helpers = underway
    listening = [c for p in helpers for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {c.laddr.ip.removeprefix("::ffff:") for c in listening} == {"127.0.0.1"}
    build.suspend()
    for arguments in (["build", own.src, own.out, "--workers", 0], ["prune", own.out]):
        outcome = cli(*arguments)
        assert outcome.status == 1
        assert "another build" in outcome.err
    build.resume()

    build.send_signal(signal.SIGINT)
    _, errors = build.communicate(timeout=60)
    assert build.returncode != 0
    assert "Traceback" not in errors
    wait_until_gone(helpers)
    assert_one_of(own.out, records_by_key(built.out))


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_temporary_folder(underway, tmp_path, sent):
    build, helpers = underway
    assert list(tmp_path.glob("temporary/**/beam-pipeline-temp*"))
    build.send_signal(sent)
    build.communicate(timeout=60)
    wait_until_gone(helpers)
    assert not list(tmp_path.glob("temporary/*"))


def test_nor_does_one_that_ends_in_this_process_before_its_pipeline_runs(own, tmp_path):
    (tmp_path / "stop.py").write_text("def stop(inputs):\n    raise KeyboardInterrupt")
    (temporary := tmp_path / "temporary").mkdir()
    flags = ["--workers=0", f"--preprocessing-fn={tmp_path}/stop.py:stop"]
    ended = subprocess.run(
        [*MASKRECORDS, "build", own.src, own.out, *flags],
        env={**os.environ, "TMPDIR": str(temporary)},
        capture_output=True,
    )
    assert ended.returncode == 1
    assert not list(temporary.iterdir())


def test_a_disk_that_takes_no_more_fails_plainly(own):
    old = records_by_key(own.out)
    command = ["prlimit", "--fsize=100000", *MASKRECORDS, "build", own.src, own.out, "--size", "64"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "File too large" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert_one_of(own.out, old)
    assert not list(own.out.rglob("*.draft"))
