"""A small update is written by one helper process, which does not load Beam."""

import dataclasses
import os
import sys

import pytest

import maskrecords
from maskrecords.building import updating
from maskrecords.building.scanning.unchanged import seems_changed
from maskrecords.layouts import Entry, Layout
from tests.support.folders import records_by_key
from tests.support.sources import write_source


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "most", "uses_beam"), [({}, 3, False), ({}, 2, True), ({"workers": 1}, 3, True)]
)
def test_beam_is_started_only_for_more_work_or_on_request(
    tmp_path, monkeypatch, options, most, uses_beam
):
    @dataclasses.dataclass(frozen=True)
    class Witness:
        def draw(self, frame, labels):
            labels.tallies[f"Beam: {'apache_beam' in sys.modules}, in {os.getpid() == own}"] += 1
            labels.add_box("box", (0, 0, 2, 2), frame.shape)

    class Witnessed(Layout):
        def scan(self):
            files = (file for file in self.source.files if file.path.endswith("image.png"))
            return [Entry(file.path[:4], (file,), (Witness(),)) for file in files]

    src, out, own = tmp_path / "src", tmp_path / "out", os.getpid()
    write_source(src, 7)
    for number in (4, 5, 6):
        (src / f"s00{number}").rename(tmp_path / f"s00{number}")
    maskrecords.build(src, out, layout=Witnessed, workers=0)
    assert not seems_changed(src, str(out))
    for folder in tmp_path.glob("s00?"):
        folder.rename(src / folder.name)
    assert seems_changed(src, str(out))

    monkeypatch.setattr(updating, "_BRIEF_SAMPLES", most)
    result = maskrecords.build(src, out, layout=Witnessed, **options)
    assert result.decoded == 3
    assert result.tallies[f"Beam: {uses_beam}, in False"] == 3
    maskrecords.build(src, tmp_path / "whole", layout=Witnessed, workers=0)
    assert records_by_key(out) == records_by_key(tmp_path / "whole")
