"""The manual's links lead somewhere, its code runs, and its reference is complete."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import maskrecords
import maskrecords_tfx

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_reference_names_all_that_is_public():
    reference = (ROOT / "docs/api.md").read_text()
    packages = (
        maskrecords,
        maskrecords.ops,
        maskrecords.building,
        maskrecords.layouts,
        maskrecords_tfx,
    )
    names = [name for package in packages for name in package.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", reference)] == []


@pytest.fixture
def follow(built, cli, tmp_path, monkeypatch):
    """Runs a page's `sh` and `python` blocks in a folder that has `photos`."""
    shutil.copytree(built.src, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {}
        for language, code in blocks(page):
            if language == "python":
                Path("block.py").write_text(code)
                names |= runpy.run_path("block.py", names)
                continue
            for line in code.splitlines():
                outcome = cli(*shlex.split(line)[1:])
                assert outcome.status == 0, f"{line}\n{outcome.err}"
        return names

    return run


@pytest.mark.slow
def test_the_tutorial_and_the_reference_pages_can_be_followed(built, follow):
    answer = follow("docs/tutorial.md")["answer"]
    assert answer["class_map"].shape[1:] == built.truths["s001"].image.shape[:2]
    assert Path("predictions/image.png").exists()
    assert Path("report/index.html").exists()

    Path("last-model").symlink_to("model")
    assert (
        len(follow("docs/evaluating.md")["table"])
        == maskrecords.evaluate("model", "records").samples
    )

    train = len(list(maskrecords.read_samples("records", "train")))
    assert len(list(follow("docs/format.md")["records"])) == train
    assert follow("docs/api.md")["image"].shape == (64, 64, 3)


@pytest.mark.slow
def test_the_pages_on_choosing_and_on_arrays_can_be_followed(built, follow):
    Path("records").symlink_to(built.out)
    assert follow("docs/choosing.md")["samples"].class_names == ["background", "thing"]
    assert len(follow("docs/arrays.md")["shifted"]) == len(
        maskrecords.open_dataset("records").rows("train")
    )


@pytest.mark.slow
def test_the_pages_on_building_can_be_followed(follow):
    follow("docs/selecting.md")
    assert maskrecords.open_dataset("cells").manifest.class_names[1:] == ["nucleus"]
    extra = follow("docs/building.md")["extra"]
    maskrecords.build("photos", "records", size=256, preprocessing_fn=extra, workers=0)
    batch = next(iter(maskrecords.input_fn("records", targets=("width_z",))))
    assert batch["width_z"].shape == batch["image"].shape[:1]
    assert batch["image"].numpy().max() <= 3
