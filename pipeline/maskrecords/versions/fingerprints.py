"""Hashes that tell whether a sample's stored records are still up to date."""

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.samples.regions import RegionShapes
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import digest, serialize
from maskrecords.sources.loading import Loader
from maskrecords.sources.misreadings import goes_by_greys, has_misread_file
from maskrecords.versions.stored_shards import HeldSample

DECODER_VERSION = 1
"""Raise it with any change that gives other records for the same input: all are then redone."""

# Raise it when files are read that used to be rejected, so that those are tried again.
_READERS_VERSION = 2


class Fingerprints:
    """Hashes entries together with the settings that shape their records.

    A fingerprint is `<hash of the entry and the settings>-<hash of what mask values mean>`.
    """

    def __init__(
        self, loader: Loader, pixels: PixelFormat, image_format: str, jpeg_quality: int
    ) -> None:
        quality = jpeg_quality if image_format == "jpeg" else None
        kind = pixels.depth if pixels.is_unsigned else pixels.dtype
        self._settings: tuple[object, ...] = (
            DECODER_VERSION,
            pixels.channels,
            kind,
            image_format,
            quality,
        )
        if pixels.no_data is not None:
            self._settings += ("no data", pixels.no_data)
        if arrays := loader.files.arrays.model_dump(exclude_none=True):
            self._settings += (arrays,)
        if not loader.keeps_crowds:
            self._settings += ("crowds are instances",)
        if loader.fills_lines:
            self._settings += ("lines are filled",)
        self._annotated: tuple[object, ...] = self._settings
        if classes := loader.classes:
            self._annotated += (sorted(classes.renames.items()), sorted(classes.kept))
        if loader.splits_objects:
            self._annotated += ("objects are split",)
        self._limits = loader.files.limits.model_dump_json()
        mark = "shown greys" if goes_by_greys(loader.meaning) else ""
        *self._shorter_meanings, self._meaning = loader.meaning.hashes(mark)

    def of_entry(self, entry: Entry, shapes: ShapeOptions) -> str:
        """Returns a hash that changes whenever the entry's records might."""
        shape: tuple[object, ...] = shapes.size, shapes.resize, shapes.overlap
        if type(shapes) is RegionShapes:
            shape += (shapes.split_regions,)
        mark = ("unscaled",) if has_misread_file(entry) else ()
        content = entry.key, entry.images, entry.annotations, entry.label, entry.source_id, *mark
        settings = self._annotated if entry.annotations else self._settings
        return f"{digest(serialize((settings, shape, content)), 24)}-{self._meaning}"

    def of_stored(self, sample: HeldSample) -> str:
        """Returns a stored sample's fingerprint, brought up to date if classes were only appended.

        That does not hold for a sample with ignored pixels, which may have a class now.
        """
        content, _, meaning = sample.fingerprint.partition("-")
        if meaning == self._meaning or meaning not in self._shorter_meanings:
            return sample.fingerprint
        return sample.fingerprint if sample.has_ignored else f"{content}-{self._meaning}"

    def of_failure(self, fingerprint: str) -> str:
        """Returns a hash that changes whenever a rejected entry might be accepted."""
        return digest(f"{fingerprint}{self._limits}{_READERS_VERSION}", 24)
