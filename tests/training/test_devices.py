"""What can be shown of GPUs without one: the choice among them, and TensorFlow's own check."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from maskrecords import UsageError
from maskrecords.training.devices import choose_devices
from maskrecords.training.options import TrainOptions

GPUS, CPUS = ["GPU:0", "GPU:1", "GPU:2", "GPU:3"], ["CPU:0"]

# The libraries that TensorFlow opens, in the folders that pip installs them to.
LIBRARIES = {
    "cublas": ["cublas.so.12", "cublasLt.so.12"],
    "cuda_runtime": ["cudart.so.12"],
    "cudnn": ["cudnn.so.9"],
    "cufft": ["cufft.so.11"],
    "cusolver": ["cusolver.so.11"],
    "cusparse": ["cusparse.so.12"],
}
CHECK = """
import ctypes, sys
if sys.argv[2] == "with":
    import maskrecords.ops
check = ctypes.CDLL(sys.argv[1])["_ZN3tsl8internal9DsoLoader26MaybeTryDlopenGPULibrariesEv"]
check.restype, status = ctypes.c_size_t, ctypes.c_size_t()
# A status of 1 is success. Compilers return it in a register or through a pointer.
print(1 in (check(ctypes.byref(status)), status.value))
"""


@pytest.mark.parametrize(
    ("options", "present", "expected"),
    [
        ({}, 0, CPUS),
        ({}, 4, GPUS[:1]),
        ({"gpus": 0}, 4, CPUS),
        ({"gpus": 1}, 4, GPUS[:1]),
        ({"gpus": 2}, 4, GPUS[:2]),
        ({"gpus": 2, "strategy": "mirrored"}, 4, GPUS[:2]),
        ({"strategy": "mirrored"}, 4, GPUS),
        ({"strategy": "mirrored"}, 0, CPUS),
    ],
)
def test_the_choice(options, present, expected):
    assert choose_devices(TrainOptions(**options), GPUS[:present], CPUS) == expected


@pytest.mark.parametrize(
    ("gpus", "present", "message"),
    [
        (1, 0, "expected 1 GPU, found none"),
        (4, 2, r"expected 4 GPUs, found 2\. Give --gpus 2\."),
        (3, 4, "a multiple of the 3 devices"),
    ],
)
def test_what_is_asked_for_must_be_there(gpus, present, message):
    with pytest.raises(UsageError, match=message):
        choose_devices(TrainOptions(gpus=gpus), GPUS[:present], CPUS)


@pytest.mark.slow
def test_the_command_names_its_device_and_refuses_too_few_gpus(cli, lesson, tmp_path):
    arguments = ["train", lesson(), tmp_path / "model", "--steps", 1, "--width", 2]
    refused = cli(*arguments, "--gpus", len(tf.config.list_logical_devices("GPU")) + 1)
    assert (refused.status, list(tmp_path.iterdir())) == (2, [])
    assert "--gpus: expected" in refused.err
    assert "Devices: CPU:0.\n" in cli(*arguments, "--gpus", 0).err


@pytest.fixture
def site(tmp_path):
    """TensorFlow's own library, beside empty stand-ins for NVIDIA's and for the driver."""
    installed = Path(importlib.util.find_spec("tensorflow").origin).parent
    (tmp_path / "tensorflow").mkdir()
    for library in installed.glob("libtensorflow_*"):
        (tmp_path / "tensorflow" / library.name).symlink_to(library)
    stubs = [f"nvidia/{name}/lib/lib{file}" for name, files in LIBRARIES.items() for file in files]
    for path in map(tmp_path.joinpath, [*stubs, "driver/libcuda.so.1"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-shared", "-x", "c++", os.devnull, f"-Wl,-soname,{path.name}", "-o", path]
        subprocess.run(["g++", *flags], check=True)
    return tmp_path


def python(site, *arguments, visible="0"):
    variables = {"PYTHONPATH": str(site), "LD_LIBRARY_PATH": str(site / "driver")}
    environment = {**os.environ, **variables, "CUDA_VISIBLE_DEVICES": visible}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.mark.slow
def test_tensorflow_finds_all_of_pips_cuda_only_with_our_help(site):
    library = site / "tensorflow/libtensorflow_framework.so.2"
    found = [python(site, "-c", CHECK, library, way).stdout.strip() for way in ("without", "with")]
    assert found == ["False", "True"]


@pytest.mark.slow
def test_a_driver_that_tensorflow_cannot_use_is_not_passed_over(site, lesson, tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    ended = python(site, "-m", "maskrecords", "train", lesson(), model, "--steps=1", "--width=2")
    assert "Warning: No GPU was found, so this run uses the CPU" in ended.stderr
    assert "pip install '.[gpu]'" in ended.stderr


@pytest.mark.slow
def test_hidden_gpus_are_blamed_only_where_there_is_a_driver(site):
    arguments = site, "-c", "from maskrecords import cuda; print(cuda.why_no_gpu())"
    assert "'-1', which hides them all" in python(*arguments, visible="-1").stdout
    (site / "driver/libcuda.so.1").write_bytes(b"This one cannot be loaded.")
    assert "is not installed here" in python(*arguments, visible="-1").stdout
