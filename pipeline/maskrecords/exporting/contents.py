"""What every format takes from a data set: samples with image files, and ids for both."""

import collections
import dataclasses
import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tifffile

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.decoding.tiff import NO_DATA_TAG
from maskrecords.exporting.file_names import safe_paths
from maskrecords.exporting.ids import ImageIds, class_ids, find_tiles
from maskrecords.exporting.options import ExportOptions
from maskrecords.exporting.totals import Totals
from maskrecords.records import codec, examples, images, metadata
from maskrecords.records.choosing.unknown_classes import describe_unknown_classes
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import ClassEntry
from maskrecords.samples.sample import Sample
from maskrecords.text import counted, listed

_WITH_IDS = ("coco", "model-garden", "folders")
_WITH_METADATA = ("coco", "folders")
EXTENSIONS = {"png": "png", "jpeg": "jpg", "tiff": "tif"}


class ExportedSample(NamedTuple):
    """A sample, its image as an upright file, and an id that no other in its split has."""

    sample: Sample
    image: images.StoredImage
    id: int

    @property
    def extension(self) -> str:
        return EXTENSIONS[self.image.format]

    @property
    def metadata(self) -> dict[str, Any]:
        """An export keeps no record of the source's size, so its spacing is of its own pixels."""
        fields, geometry = self.sample.metadata, self.sample.geometry
        match fields.get("spacing"):
            case [float(down), float(across)] if geometry.original != geometry.scaled:
                spacing = np.multiply([down, across], geometry.original) / geometry.scaled
                return fields | {"spacing": spacing.tolist()}
        return fields


class Contents:
    """Some splits of a data set for a writer, with `notes` on what the export changes or loses.

    A record is named by its position in the index, and `lengths` holds the bytes of each.
    """

    def __init__(
        self,
        dataset: StoredDataset,
        splits: Sequence[str],
        options: ExportOptions,
        advance: Callable[[int], None],
    ) -> None:
        self.manifest = dataset.manifest
        self.splits = splits
        self.has_chosen_classes = dataset.view.classes is not None
        self.options = options
        self.notes: list[str] = []
        self.keeps_unlabelled_apart = False
        self._dataset = dataset
        self._index = dataset.index(splits)
        self.totals = Totals.of(self._index)
        self._order = self._index.key_order()
        self._groups = self._index.table("group")["group"].combine_chunks()
        self._metadata = self._index.table(*metadata.COLUMNS).columns
        self._offsets, self.lengths, self._is_unknown = self._index.arrays(
            "offset", "length", "is_unknown"
        )
        self._is_tile = find_tiles(self._index)
        self._advance = advance
        self._ids: dict[str | None, ImageIds] = collections.defaultdict(ImageIds)
        self._renumbered = 0

    def positions(self, split: str | None = None) -> np.ndarray:
        """Returns the records of one split, or of all splits, in the order of their keys."""
        is_wanted = np.array([split in (None, shard.split) for shard in self._index.shards], bool)
        return self._order[is_wanted[self._index.shard_numbers(self._order)]]

    def items(self, positions: np.ndarray) -> Iterator[ExportedSample]:
        for position, number in zip(positions, self._index.shard_numbers(positions), strict=True):
            shard = self._index.shards[number]
            offset, length = int(self._offsets[position]), int(self.lengths[position])
            record = self._dataset.record_at(shard, offset, length)
            sample = codec.decode_sample(
                record,
                split=shard.split,
                group=self._groups[position].as_py(),
                is_labelled=not self._is_unknown[position],
                metadata=metadata.decode(*(texts[position].as_py() for texts in self._metadata)),
            )
            sample = self._dataset.view.sample(sample)
            if self.options.format == "model-garden":  # It has no way to mark missing pixels.
                sample = dataclasses.replace(sample, no_data=None)
            stored = codec.stored_image(examples.Parsed(record))
            image = image_file(sample.image, sample.no_data, stored)
            yield ExportedSample(sample, image, self._id_of(sample, self._is_tile[position]))
            self._advance(1)

    def renamed_keys(self, is_reserved: Callable[[str], bool]) -> dict[str, str]:
        """Returns a safe path for each key that cannot be its own path."""
        keys = self._index.table("key")["key"].take(self._order).to_numpy()
        paths = safe_paths(keys, nested=True, is_reserved=is_reserved)
        return {key: path for key, path in paths.items() if key != path}

    def _id_of(self, sample: Sample, is_tile: bool) -> int:
        wanted = None if is_tile else sample.source_id
        number = self._ids[sample.split].take(sample.key, wanted)
        self._renumbered += number != wanted
        return number

    def class_ids(self, table: Sequence[ClassEntry], lowest: int) -> dict[str, int]:
        return class_ids(table, lowest, self.notes)

    def note(self, count: int, noun: str, text: str) -> None:
        """Adds a note about `count` things, if there are any; `{}` in the text stands for them."""
        if count:
            self.notes.append(text.replace("{}", counted(count, noun), 1))

    def note_renamed(self, paths: dict[str, str], noun: str, record: str) -> None:
        renamed = [f"{text!r} as {path}" for text, path in paths.items() if text != path]
        if renamed:
            self.notes.append(
                f"Wrote {counted(len(renamed), noun)} under a safe file name; {record} has the "
                f"real ones: {listed(renamed, 3)}."
            )

    def note_records(self) -> None:
        """Adds the notes that apply to every format. Call it after all items are taken."""
        self.note(
            self.totals.resized,
            "image",
            "The export has {} at the stored size, and no record of the source's. For the "
            "source's pixels, export a build without --size.",
        )
        self.note(self.totals.padded, "image", "The padding of {} is exported as black background.")
        if self.manifest.metadata and self.options.format not in _WITH_METADATA:
            self.notes.append(f"The metadata is left out: {listed(self.manifest.metadata)}.")
        if self.manifest.folds:
            self.notes.append("The folds are left out. To export one as eval, give --fold.")
        unlabelled = 0 if self.keeps_unlabelled_apart else self.totals.unlabelled
        self.note(
            unlabelled if unlabelled < len(self._index) else 0,
            "sample",
            "Other readers will take the {} whose labels are not known as showing no object.",
        )
        self.note(
            self._renumbered if self.options.format in _WITH_IDS else 0,
            "image",
            "New ids went to {} that shared one, as the tiles of an image do.",
        )
        if unknown := describe_unknown_classes(self.manifest, self._index):
            self.notes.append(f"Other readers will take a class as absent, although {unknown}.")
        self.note(
            self.manifest.rejected, "rejected input", "Not in the data set or its export: {}."
        )


def image_file(
    image: np.ndarray, no_data: float | None, stored: images.StoredImage | None
) -> images.StoredImage:
    """Returns an image's own file if all readers decode it alike, or else a lossless copy."""
    channels = image.shape[2]
    if no_data is None:
        if stored and stored.format != "raw" and stored.orientation == 1:
            return stored
        if PixelFormat(channels, image.dtype.name).suits_png:
            return images.encode_image(image, "png")
    tags = [] if no_data is None else [(NO_DATA_TAG, "s", 0, repr(no_data), True)]
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        image if channels > 1 else image[..., 0],
        photometric="minisblack",
        planarconfig="contig" if channels > 1 else None,
        compression="zlib",
        extratags=tags,
    )
    return images.StoredImage(file.getvalue(), "tiff")
