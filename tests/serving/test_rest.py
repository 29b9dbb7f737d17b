"""The exported model behind TensorFlow Serving's REST interface, with its batching on."""

import base64
import io
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image

import maskrecords
from tests.support.networks import export_formula
from tests.support.sources import save_image
from tests.support.tf_serving import Refused, Server

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs/serving.md"
LIMIT = 30_000.5


def model_for(folder, dtype):
    """Returns a model that marks the values above `LIMIT`, which 8 bits could not tell."""
    rng, signs = np.random.default_rng(0), np.float32([-1, 1])
    for name in "ab":
        (folder / f"src/{name}").mkdir(parents=True)
        pixels = rng.integers(20_000, 32_000, (16, 16)) + (0.25 if dtype == "float32" else 0)
        tifffile.imwrite(folder / f"src/{name}/image.tif", pixels.astype(dtype))
        save_image(folder / f"src/{name}/mask.png", pixels > LIMIT)
    maskrecords.build(folder / "src", folder / "out", workers=0, splits="train=1")
    return export_formula(
        folder / "out", folder / "model", lambda x: (x - LIMIT) * signs, size=16, resize="tile"
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_for(tmp_path_factory.mktemp("deep"), "uint16")


@pytest.fixture(scope="module")
def server(model):
    return Server(model)


def request(pixels, signature="arrays", size=None):
    row = {"pixels": pixels[..., None].tolist(), "size": size or pixels.shape}
    return json.dumps({"signature_name": signature, "instances": [row]})


def files_request(*files):
    return json.dumps({"instances": [{"b64": base64.b64encode(file).decode()} for file in files]})


def class_map(prediction):
    height, width = prediction["size"]
    return np.array(prediction["class_map"])[:height, :width]


def images(*shapes):
    rng = np.random.default_rng(1)
    return [rng.integers(29_990, 30_010, shape).astype(np.uint16) for shape in shapes]


def test_arrays_of_other_sizes_and_senders_are_answered_in_one_batch(server):
    sent = images((9, 40), (33, 7), (1, 1))
    for pixels, answer in zip(sent, server.predict(*map(request, sent)), strict=True):
        [prediction] = json.loads(answer)["predictions"]
        np.testing.assert_array_equal(class_map(prediction), pixels > LIMIT)

    answers = server.predict(*(request(pixels, "arrays_probabilities") for pixels in sent))
    for pixels, answer in zip(sent, answers, strict=True):
        [chances] = np.array(json.loads(answer)["predictions"])
        expected = 1 / (1 + np.exp(2 * (LIMIT - pixels)))
        np.testing.assert_allclose(
            chances[: len(pixels), : pixels.shape[1], 1], expected, atol=0.01
        )


def test_fractions_arrive_as_they_are(tmp_path):
    pixels = np.float32([[30_000.25, 30_000.75]])
    [answer] = Server(model_for(tmp_path, "float32")).predict(request(pixels))
    assert class_map(json.loads(answer)["predictions"][0]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (request(np.array([[1, 70_000]])), "Expected pixels from 0 to 65535"),
        (request(np.array([[-1, 5]])), "Expected pixels from 0 to 65535"),
        (request(np.array([[1, 2]]), size=[2, 1]), "Expected size to be"),
        (request(np.array([[1, 2]]), "pixels"), "to type: uint16"),
        (files_request(b"II*\0 and the rest of a TIFF"), "send it to the signature arrays"),
        (files_request(b"\0\0\0\x18ftypheic"), "Expected a PNG, JPEG"),
        (files_request(b""), "Expected a PNG, JPEG"),
    ],
    ids=["high", "low", "size", "old signature", "TIFF", "HEIC", "empty"],
)
def test_what_cannot_be_answered_is_refused(server, body, message):
    with pytest.raises(Refused, match=message):
        server.predict(body)


def test_the_wrong_number_of_channels_is_named(model):
    signatures, colour = tf.saved_model.load(str(model)).signatures, np.ones((4, 5, 3), np.uint16)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[4,5,3\] is not .* \[\?,\?,1\]"):
        signatures["pixels"](pixels=tf.constant(colour))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"1,4,5,3\] is not .*,\?,1\]"):
        signatures["arrays"](pixels=tf.constant(colour[None], tf.int32), size=tf.constant([[4, 5]]))


def test_the_manuals_requests_can_be_pasted_and_give_what_predict_does(
    model, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    turned, file = Image.Exif(), io.BytesIO()
    turned[0x0112] = 6
    photo = np.random.default_rng(0).integers(0, 256, (20, 31, 3), np.uint8)
    Image.fromarray(photo).save(file, "JPEG", exif=turned)
    Path("photo.jpg").write_bytes(file.getvalue())
    tifffile.imwrite("scan.tif", images((12, 19))[0])
    maskrecords.predict(model, ["photo.jpg", "scan.tif"], "predicted")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    names = {}

    with server.listening() as port:
        for language, code in blocks:
            if "localhost:8501" in code:
                code = code.replace("localhost:8501", f"127.0.0.1:{port}")
                if language == "sh":
                    subprocess.run(["bash", "-ec", code], check=True, timeout=120)
                else:
                    exec(code, names)

    [prediction] = json.loads(Path("answer.json").read_text())["predictions"]
    assert prediction["size"] == [31, 20]
    np.testing.assert_array_equal(class_map(prediction), Image.open("predicted/photo.png"))
    np.testing.assert_array_equal(names["classes"], Image.open("predicted/scan.png"))
