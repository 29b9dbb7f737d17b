"""Reads, decodes, places and augments the entries of a plan."""

from collections.abc import Mapping

import numpy as np

from maskrecords import storage
from maskrecords.arrays.augmenting import geometry as drawing
from maskrecords.arrays.augmenting.pasting import paste
from maskrecords.arrays.augmenting.pixels import augment_pixels
from maskrecords.arrays.frames import CONTENT, Frame
from maskrecords.arrays.lines import Lines
from maskrecords.arrays.scaling import Scaler
from maskrecords.planning.draws import Draws
from maskrecords.planning.epochs import EpochPlan
from maskrecords.records import codec
from maskrecords.records.dataset import StoredDataset
from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry
from maskrecords.samples.resizing import transform_image
from maskrecords.samples.sample import Sample


class FrameLoader:
    """Making one checks that local shards are there and whole."""

    def __init__(
        self, dataset: StoredDataset, plan: EpochPlan, scaler: Scaler, ids: Mapping[str, int]
    ) -> None:
        self._dataset, self._plan, self._scaler, self._ids = dataset, plan, scaler, ids
        if not storage.is_remote(dataset.root):
            for shard in plan.items.shards:
                dataset.local_path(shard)

    def load(self, entry: int, epoch: int) -> list[Frame]:
        """Returns an entry's one frame, or those of its window, padded to one shape."""
        augment = self._plan.options.augment
        frames, draws = self._place(entry, epoch)
        if augment.paste and draws.uniform("paste")[0] < augment.paste:
            donor, its_epoch = draws.integers("donor", 2).tolist()
            donors, _ = self._place(donor % len(self._plan), its_epoch)
            frames = [paste(frames[0], donors[0], draws)]
        if augment.changes_pixels:
            frames = [
                augment_pixels(frame, augment, self._scaler.pixels, draws, place)
                for place, frame in enumerate(frames)
            ]
        heights, widths = zip(*(frame.lines.shape for frame in frames), strict=True)
        return [frame.padded((max(heights), max(widths))) for frame in frames]

    def _place(self, entry: int, epoch: int) -> tuple[list[Frame], Draws]:
        options, augment = self._plan.options, self._plan.options.augment
        start = int(self._plan.starts[entry])
        read = [(item, *self._read(item)) for item in range(start, start + options.frames)]
        _, first, its_geometry = read[0]
        draws = Draws(options.seed, self._key(first, its_geometry), epoch)
        point = drawing.draw_point(first, its_geometry, augment, draws)
        frames = []
        for item, sample, base in read:
            geometry = base
            if augment.moves_window:
                geometry = drawing.draw_window(sample, base, augment, draws, point)
            frame = self._frame(item, self._key(sample, base), sample, geometry)
            is_oriented = augment.flip or augment.turn
            frames.append(drawing.orient(frame, augment, draws) if is_oriented else frame)
        return frames, draws

    def _read(self, item: int) -> tuple[Sample, Geometry]:
        items = self._plan.items
        shard = items.shards[items.shard_numbers[item]]
        record = self._dataset.record_at(shard, int(items.offsets[item]), int(items.lengths[item]))
        sample = self._dataset.view.sample(codec.decode_sample(record))
        return sample, items.geometries[items.geometry_numbers[item]]

    def _key(self, sample: Sample, base: Geometry) -> str:
        return base.tile_key(sample.key) if self._plan.options.resize == "tile" else sample.key

    def _frame(self, item: int, key: str, sample: Sample, geometry: Geometry) -> Frame:
        items, instances, content = self._plan.items, sample.instances, sample.geometry.content
        masks = [runs.from_box(0, 0, *content), sample.ignore, *(one.runs for one in instances)]
        image = self._scaler.prepare(sample.image, content)
        return Frame(
            key=key,
            position=int(items.positions[item]),
            label=sample.label,
            is_labelled=bool(items.is_labelled[item]),
            image=transform_image(image, geometry, self._scaler.pixels.no_data),
            lines=Lines.of(runs.transform(masks, geometry), geometry.size, first=CONTENT),
            class_ids=np.array([self._ids[one.label] for one in instances], np.int32),
            is_crowd=np.array([one.is_crowd for one in instances], bool),
            is_region=np.array([one.is_region for one in instances], bool),
        )
