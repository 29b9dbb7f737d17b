"""Reading and writing objects, on an S3 server and on an emulator of Google Cloud Storage."""

import multiprocessing
import os
import random
import signal
import sys
import threading
import time
import uuid
import zipfile

import pytest

import maskrecords
from maskrecords import storage
from maskrecords.storage import clients, remote
from maskrecords.versions import locking
from tests.support.processes import exit_code, free_ports, in_a_process, running

pytestmark = pytest.mark.slow

ODD_NAMES = ["a b.png", "[a].png", "a.png", "*.png", "%41.png", "A.png", "#?+&.png", "é/ü.png"]


@pytest.fixture(scope="module")
def gcs_server():
    from gcp_storage_emulator.server import create_server

    [port] = free_ports(1)
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="data")
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        for name in ("NO_PROXY", "no_proxy"):
            patch.setenv(name, "127.0.0.1")
        yield
    server.stop()


@pytest.fixture
def gcs_url(gcs_server):
    return f"gs://data/{uuid.uuid4().hex} [é]"


@pytest.fixture(params=["url", "gcs_url"])
def folder(request):
    return request.getfixturevalue(request.param)


def contents(folder):
    files = storage.list_files(folder)
    return {file.path: storage.read_bytes(f"{folder}/{file.path}") for file in files}


def test_no_character_of_a_name_is_special(folder):
    expected = {name: name.encode() for name in ODD_NAMES} | {"empty": b""}
    if folder.startswith("gs"):
        # SeaweedFS stores this name with one slash.
        expected["a//b.png"] = b"two slashes"
    for name, data in expected.items():
        storage.write_bytes(f"{folder}/{name}", data)
    storage.write_bytes(f"{folder}/marker/", b"")
    assert contents(folder) == expected
    for name in ("*.png", "[a].png", "%41.png", "missing"):
        storage.delete(f"{folder}/{name}")
        expected.pop(name, None)
    assert contents(folder) == expected
    assert storage.stat(f"{folder}/é") is None
    with pytest.raises(FileNotFoundError):
        storage.read_bytes(f"{folder}/é")


def test_deleting_a_folder_spares_those_whose_names_begin_alike(folder):
    for name in ("run/a", "run/b/c", "run2/a"):
        storage.write_bytes(f"{folder}/{name}", b"x")
    for name in ("run", "missing"):
        storage.delete_folder(f"{folder}/{name}")
    assert contents(folder) == {"run2/a": b"x"}


def test_a_folder_marker_with_content_is_named(gcs_url, caplog):
    storage.write_bytes(f"{gcs_url}/a/", b"placeholder")
    assert storage.list_files(gcs_url) == []
    assert f"{gcs_url}/a/ is taken for a folder" in caplog.text


def test_an_open_file_seeks_and_never_mixes_two_contents(url, tmp_path):
    data = random.Random(0).randbytes(500_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a", data)
    storage.copy(str(tmp_path / "a.zip"), f"{url}/a.zip")
    with storage.open_file(f"{url}/a.zip") as file:
        assert zipfile.ZipFile(file).read("a") == data
    assert remote.read_range(f"{url}/a.zip", 600_000, 5) == b""
    with storage.open_file(f"{url}/a.zip") as file:
        file.read(10)
        storage.write_bytes(f"{url}/a.zip", bytes(600_000))
        with pytest.raises(OSError, match="replaced while it was being read"):
            file.read()


def test_an_answer_that_breaks_off_is_asked_for_again(url, proxy):
    storage.write_bytes(f"{url}/a", b"whole")

    def break_off_once(request):
        proxy.answer = proxy.forward
        status, headers, body = proxy.forward(request)
        return status, {**headers, "Connection": "close"}, body[:2]

    proxy.answer = break_off_once
    assert storage.read_bytes(f"{url}/a") == b"whole"


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_upload_replaces_nothing(s3, prefix, url, proxy, tmp_path, interruption):
    storage.write_bytes(f"{url}/checkpoint", b"good")
    (tmp_path / "new").write_bytes(bytes(11 << 20))
    script = (
        "import sys; from maskrecords import storage; from maskrecords.storage.stores import s3\n"
        "s3._PART_BYTES = 5 << 20; storage.commit(*sys.argv[1:])"
    )
    first_is_stored = threading.Event()

    def interrupt(request):
        if request.query.get("partNumber") == "2":
            first_is_stored.wait()
            process.send_signal(interruption)
            time.sleep(0.3)
        answer = proxy.forward(request)
        if request.query.get("partNumber") == "1":
            first_is_stored.set()
        return answer

    proxy.answer = interrupt
    with running(sys.executable, "-c", script, tmp_path / "new", f"{url}/checkpoint") as process:
        assert process.wait() == -interruption
    assert contents(url) == {"checkpoint": b"good"}
    uploads = s3.list_multipart_uploads(Bucket="data").get("Uploads", [])
    is_left = any(upload["Key"].startswith(prefix[:32]) for upload in uploads)
    assert is_left == (interruption == signal.SIGKILL)


def use_clients_before_and_after_a_fork(folder):
    storage.write_bytes(f"{folder}/a", b"a")
    client = clients.store_for(folder)
    assert contents(folder) == {"a": b"a"}
    assert clients.store_for(folder) is client

    def in_child():
        assert contents(folder) == {"a": b"a"}
        assert clients.store_for(folder) is not client

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    assert exit_code(child) == 0


def test_a_process_keeps_one_client_and_a_forked_one_makes_its_own(folder):
    assert exit_code(in_a_process(use_clients_before_and_after_a_fork, folder)) == 0


def test_stamps_on_gcs_are_the_same_in_any_time_zone(gcs_url):
    storage.write_bytes(f"{gcs_url}/a", b"a")
    stamps = set()
    # At any date, one of the last two has summer time.
    for zone in ("UTC0", "CET-1CEST,M3.5.0,M10.5.0/3", "AEST-10AEDT,M10.1.0,M4.1.0/3"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            stamps |= {storage.list_files(gcs_url)[0].stamp, storage.stat(f"{gcs_url}/a").stamp}
        time.tzset()
    assert len(stamps) == 1
    assert stamps.pop() / 1e9 == pytest.approx(time.time(), abs=600)


def test_keys_and_the_endpoint_come_from_a_profile_or_from_beams_options(
    url, proxy, monkeypatch, tmp_path
):
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    key, secret = (os.environ[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"))
    text = f"[profile p]\naws_access_key_id={key}\naws_secret_access_key={secret}\n"
    (tmp_path / "config").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_ACCESS_KEY_ID")
        patch.delenv("AWS_SECRET_ACCESS_KEY")
        patch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        patch.setenv("AWS_PROFILE", "p")
        storage.write_bytes(f"{url}/a", b"a")

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{proxy.url}/wrong")
    flags = [f"--s3_access_key_id={key}", f"--s3_secret_access_key={secret}"]
    flags.append(f"--s3_endpoint_url={proxy.url}")
    FileSystems.set_options(PipelineOptions(flags))
    assert storage.read_bytes(f"{url}/a") == b"a"
    FileSystems.set_options(None)
    storage.configure(flags)
    assert storage.read_bytes(f"{url}/a") == b"a"


def test_another_scheme_goes_through_beams_file_system(tmp_path, caplog):
    from apache_beam.io.filesystem import FileMetadata
    from apache_beam.io.localfilesystem import LocalFileSystem

    def on_disk(url):
        return url.removeprefix("disk://")

    class Disk(LocalFileSystem):
        @classmethod
        def scheme(cls):
            return "disk"

        def _list(self, url):
            for path in tmp_path.iterdir():
                yield FileMetadata(f"disk://{path}", path.stat().st_size, 1.5)

        def _path_open(self, url, *arguments):
            return super()._path_open(on_disk(url), *arguments)

        def create(self, url, **options):
            return super()._path_open(on_disk(url), "wb")

        def exists(self, url):
            return os.path.isfile(on_disk(url))

        def metadata(self, url):
            return super().metadata(on_disk(url))

    folder = f"disk://{tmp_path}"
    with locking.locked(folder):
        storage.write_fenced(f"{folder}/a", b"abc")
    assert "does not heed conditional writes" in caplog.text
    assert contents(folder) == {".maskrecords": b"", "a": b"abc"}
    assert remote.read_range(f"{folder}/a", 1, 1) == b"b"
    with pytest.raises(maskrecords.UsageError, match="expected a path, or an s3://"):
        storage.stat("unknown://a/b")
