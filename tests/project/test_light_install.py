"""The light install, in a new environment that has nothing else."""

import importlib.metadata
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import maskrecords

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
FULL, LIGHT = (
    tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "light")
)
NAMES = LIGHT["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]
ADVICE = "needs the full install of maskrecords"

READ = """
samples = maskrecords.ArrayDataset(out, "all", size=32, augment="flip,rotate,blur,color,paste")
dataset = maskrecords.open_dataset(out)
found = {
    "images": [int(sample.image.sum()) for sample in maskrecords.read_samples(out)],
    "maps": samples.collate(list(samples))["semantic"].sum(axis=(1, 2)).tolist(),
    "weights": samples.sampling_weights().tolist(),
    "anchors": maskrecords.fit_anchors(out, size=32).tolist(),
    "table": dataset.table().to_csv(),
    "rejections": len(dataset.rejections()),
    "modules": sorted({name.partition(".")[0] for name in sys.modules}),
}
"""
OPEN = """
try:
    maskrecords.open_dataset(out)
except maskrecords.MaskRecordsError as error:
    found = str(error)
"""
REFUSALS = """
found = {}
for name in maskrecords.__all__:
    try:
        for inner in getattr(value := getattr(maskrecords, name), "__all__", ()):
            getattr(value, inner)
    except maskrecords.MaskRecordsError as error:
        found[name] = str(error)
"""


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """The environment's folder of programs."""
    folder = tmp_path_factory.mktemp("light")
    subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
    options = "--python", folder / "bin" / "python", "--constraints", ROOT / "requirements.txt"
    subprocess.run([*UV, "pip", "install", *options, ROOT / "light"], check=True)
    return folder / "bin"


def found_by(python, code, out="", *flags):
    script = f"import json, sys, maskrecords\nout = sys.argv[1]\n{code}\nprint(json.dumps(found))"
    return json.loads(subprocess.check_output([python, *flags, "-c", script, out]))


def test_it_is_built_as_the_full_one_is_and_replaces_it():
    assert LIGHT["build-system"] == FULL["build-system"]
    assert LIGHT["project"]["name"] == FULL["project"]["name"]


@pytest.mark.slow
def test_its_version_and_bounds_are_the_full_project_s(light):
    site = map(str, light.parent.glob("lib/*/site-packages"))
    (installed,) = importlib.metadata.distributions(name="maskrecords", path=list(site))
    assert installed.version == f"{FULL['project']['version']}+light"
    plain = {line for line in map(Requirement, installed.requires) if not line.marker}
    full = map(Requirement, FULL["project"]["dependencies"])
    assert plain == {line for line in full if line.name in NAMES}


@pytest.mark.slow
def test_it_reads_what_the_full_one_does_and_uses_all_that_it_installs(light, built):
    found = found_by(light / "python", READ, built.out, "-I")
    expected = found_by(sys.executable, READ, built.out)
    assert found | {"modules": []} == expected | {"modules": []}
    assert found["images"] == [truth.image.sum() for truth in built.truths.values()]
    owners = importlib.metadata.packages_distributions()
    used = {name.lower() for module in found["modules"] for name in owners.get(module, ())}
    assert set(NAMES) <= used


@pytest.mark.slow
def test_all_but_reading_names_the_command_for_the_full_install(light):
    found = found_by(light / "python", REFUSALS, "", "-I")
    assert set(maskrecords.__all__) - found.keys() == {
        *("ArrayDataset", "Augment", "fit_anchors", "open_dataset", "read_samples"),
        *("Instance", "Sample", "StoredDataset"),
        *("DataError", "MaskRecordsError", "SampleError", "UsageError"),
    }
    for name, message in found.items():
        assert message.startswith(f"maskrecords.{name}")
        assert ADVICE in message
        assert message.endswith("pip install .")


@pytest.mark.slow
def test_help_describes_what_can_be_used(light):
    text = found_by(
        light / "python", "import pydoc; found = pydoc.render_doc(maskrecords)", "", "-I"
    )
    assert "A map-style data set" in text


@pytest.mark.slow
def test_the_command_names_it_too_without_a_traceback(light):
    ended = subprocess.run([light / "maskrecords", "build"], env={}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"Error: The maskrecords command {ADVICE}")


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "advice"), [("s3", "`s3` extra"), ("gs", ADVICE)])
def test_object_storage_says_what_it_lacks(light, scheme, advice):
    assert advice in found_by(light / "python", OPEN, f"{scheme}://bucket/records", "-I")
