"""The lock on object storage, against racing and stalled holders."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import maskrecords
from maskrecords import storage
from maskrecords.storage import lease
from maskrecords.versions.locking import locked
from tests.support.processes import SPAWN, exit_code, in_a_process

pytestmark = pytest.mark.slow

ROUNDS, RACERS = 3, 3


def refused():
    return pytest.raises(maskrecords.MaskRecordsError, match="another build")


@pytest.fixture
def stalled(monkeypatch):
    """Holders renew nothing, so that the next one takes over at once."""
    monkeypatch.setattr(lease, "RENEW_SECONDS", 600)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)


def test_a_live_lease_refuses_and_a_released_one_is_free(url, monkeypatch, caplog):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)
    with locked(url), refused(), locked(url):
        pass
    caplog.set_level("INFO", "maskrecords")
    caplog.clear()
    with locked(url) as confirm:
        confirm()
    assert not caplog.messages


def race(url, barrier, wins):
    """All racers have read the marker before any of them writes it."""
    wait_until_free = lease.Lease._wait_until_free

    def wait_together(self):
        tag = wait_until_free(self)
        barrier.wait(60)
        return tag

    lease.Lease._wait_until_free = wait_together
    lease.RENEW_SECONDS, lease.EXPIRY_SECONDS = 600, 0
    for number in range(ROUNDS):
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(maskrecords.MaskRecordsError):
                stack.enter_context(locked(f"{url}/{number}"))
                with wins.get_lock():
                    wins[number] += 1
            barrier.wait(60)


def test_one_of_racing_processes_gets_a_new_a_free_or_a_dead_lease(url):
    for number in range(1, ROUNDS):
        storage.write_bytes(f"{url}/{number}/.maskrecords", b"dead" if number % 2 else b"")
    barrier, wins = SPAWN.Barrier(RACERS), SPAWN.Array("i", ROUNDS)
    racers = [in_a_process(race, url, barrier, wins) for _ in range(RACERS)]
    assert [exit_code(racer) for racer in racers] == [0] * RACERS
    assert list(wins) == [1] * ROUNDS


@pytest.mark.parametrize(
    ("name", "by_next_holder"), [("manifest.json", None), ("versions/2.json", b"2")]
)
def test_a_write_that_is_held_up_past_the_lease_fails(url, proxy, stalled, name, by_next_holder):
    with locked(url):
        storage.write_fenced(f"{url}/manifest.json", b"1")
    is_on_its_way, is_taken_over = threading.Event(), threading.Event()

    def hold_up(request):
        if request.body == b"3":
            is_on_its_way.set()
            is_taken_over.wait(60)
        return proxy.forward(request)

    def publish():
        with locked(url):
            storage.write_fenced(f"{url}/{name}", b"3")

    proxy.answer = hold_up
    with ThreadPoolExecutor() as pool:
        late = pool.submit(publish)
        assert is_on_its_way.wait(60)
        with locked(url) as confirm:
            if by_next_holder:
                storage.write_fenced(f"{url}/{name}", by_next_holder)
            is_taken_over.set()
            with refused():
                late.result()
            confirm()
    assert json.loads(storage.read_bytes(f"{url}/{name}")) == int(by_next_holder or 1)


def test_a_holder_that_lost_its_lease_deletes_nothing(url, stalled):
    with locked(url):
        with locked(url):
            storage.write_bytes(f"{url}/shard", b"new")
        with refused():
            storage.delete(f"{url}/shard")
    assert storage.read_bytes(f"{url}/shard") == b"new"


def test_a_write_whose_answer_is_lost_still_counts(url, proxy, stalled):
    def send_twice(request):
        if request.method == "PUT":
            proxy.forward(request)
        return proxy.forward(request)

    proxy.answer = send_twice
    with locked(url):
        storage.write_fenced(f"{url}/manifest.json", b"1")
    assert storage.read_bytes(f"{url}/manifest.json") == b"1"
    assert storage.read_bytes(f"{url}/.maskrecords") == b""


@pytest.mark.parametrize("fault", ["if-match", "if-none-match", "not implemented"])
def test_a_store_without_conditions_is_named_and_still_works(
    s3, url, proxy, stalled, caplog, monkeypatch, fault
):
    monkeypatch.setattr(lease, "_SETTLE_SECONDS", 0)

    def answer(request):
        if fault == "not implemented" and {"if-match", "if-none-match"} & request.headers.keys():
            return 501, {}, b""
        if fault in request.headers:
            key = request.path.removeprefix("/data/")
            return (
                200,
                {"ETag": s3.put_object(Bucket="data", Key=key, Body=request.body)["ETag"]},
                b"",
            )
        return proxy.forward(request)

    proxy.answer = answer
    with locked(url) as confirm_stalled, locked(url):
        storage.write_fenced(f"{url}/manifest.json", b"1")
        with refused():
            confirm_stalled()
    assert f"{url}/.maskrecords: this store does not heed conditional writes" in caplog.text
    assert storage.read_bytes(f"{url}/manifest.json") == b"1"
