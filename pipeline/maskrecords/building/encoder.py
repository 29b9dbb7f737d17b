"""Decodes, resizes and encodes an entry as its records, without TensorFlow or Beam."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from maskrecords.building.conversions import convert
from maskrecords.building.selecting.empty_records import Thinning
from maskrecords.decoding.pictures import Picture, PixelTypeError
from maskrecords.decoding.pixel_types import PixelFormat, PixelKind
from maskrecords.errors import MaskRecordsError, SampleError
from maskrecords.extras import MissingExtraError
from maskrecords.records import codec, images, metadata
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.stored_samples import StoredSample
from maskrecords.records.summaries import Summary
from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry, ShapeOptions
from maskrecords.samples.resizing import normalize_shape
from maskrecords.samples.sample import Sample
from maskrecords.samples.slices import slice_key
from maskrecords.sources.entry import Entry, UnreadableFileError
from maskrecords.sources.loading import Loader
from maskrecords.versions.fingerprints import Fingerprints
from maskrecords.versions.shards import EncodedSample


class Resizable(NamedTuple):
    """An entry or sample with the shape that it is to be given when it is written.

    `fingerprint` is an entry's, where that is already known.
    """

    item: Entry | Sample
    shapes: ShapeOptions
    fingerprint: str = ""

    @property
    def key(self) -> str:
        return self.item.key


@dataclasses.dataclass(frozen=True)
class SampleEncoder:
    """Turns entries into records, in one data set's pixel format and image format.

    If it `may_widen`, the pixel format is a guess that the build checks against what it has read.
    `thinning` is left to whoever knows a sample's split.
    """

    loader: Loader
    pixels: PixelFormat
    image_format: images.ImageFormat
    jpeg_quality: int
    may_widen: bool = False
    thinning: Thinning = dataclasses.field(default_factory=Thinning)

    @functools.cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.loader, self.pixels, self.image_format, self.jpeg_quality)

    def decode(self, entry: Entry) -> list[Sample]:
        """Reads an entry's image, or each slice of it, at its own size, or raises `SampleError`."""
        return list(self._samples(entry, self.loader.pictures(entry)))

    def _samples(self, entry: Entry, pictures: list[Picture]) -> Iterator[Sample]:
        path, is_volume = entry.images[0].path, len(pictures) > 1
        cache: dict[Any, Any] = {}
        for picture in pictures:
            labels = self.loader.labels(entry, picture, cache)
            image, missing, tallies = convert(path, picture, self.pixels)
            if is_volume and not picture.index:
                tallies["volumes cut into slices"] = 1
            ignored = [*labels.ignore, missing] if len(missing) else labels.ignore
            yield Sample(
                key=slice_key(entry.key, picture.index) if is_volume else entry.key,
                image=image,
                geometry=Geometry.identity((image.shape[0], image.shape[1])),
                instances=tuple(labels.instances),
                ignore=runs.union(ignored) if ignored else runs.NO_RUNS,
                label=entry.label,
                split=entry.split,
                group=entry.group or (entry.key if is_volume else None),
                filename=path,
                source_id=None if is_volume else entry.source_id,
                is_labelled=entry.is_labelled is not False,
                tallies=dict(labels.tallies + tallies),
                warnings=(*picture.warnings, *labels.warnings),
                no_data=self.pixels.no_data,
                fold=entry.fold,
                metadata={**picture.metadata, **(entry.metadata or {})},
            )

    def attempt(self, resizable: Resizable) -> EncodedSample | StoredRejection:
        """Encodes a sample, or returns its rejection.

        That has no fingerprint if the sample must be read again, even if it has not changed.
        """
        item, shapes, fingerprint = resizable
        try:
            return self.encode(item, shapes, fingerprint)
        except SampleError as error:
            known = None
            if isinstance(item, Entry) and not isinstance(
                error, UnreadableFileError | PixelTypeError
            ):
                fingerprint = fingerprint or self.fingerprints.of_entry(item, shapes)
                known = self.fingerprints.of_failure(fingerprint)
            return StoredRejection(
                key=item.key, path=error.path, reason=error.reason, fingerprint=known
            )
        except MissingExtraError:
            raise
        except Exception as error:
            raise MaskRecordsError(f"{item.key}: reading this sample raised {error!r}") from error

    def encode(
        self, item: Entry | Sample, shapes: ShapeOptions, fingerprint: str = ""
    ) -> EncodedSample:
        """Returns the records of an entry or of a decoded sample, or raises `SampleError`."""
        if isinstance(item, Sample):
            self._check(item)
            # A user's own step may have changed it, so it gets no fingerprint that could match.
            sample = dataclasses.replace(item, no_data=self.pixels.no_data)
            stored = _unwritten(item, "", self.pixels.kind)
            has_labels = bool(item.instances or item.label)
            return self._encoded(stored, [sample], has_labels, shapes, None)
        # An annotation may keep what it reads while it is drawn, so it is hashed first.
        fingerprint = fingerprint or self.fingerprints.of_entry(item, shapes)
        pictures = self.loader.pictures(item)
        stored = _unwritten(item, fingerprint, pictures[0].kind)
        if described := metadata.encode(pictures[0].metadata):
            stored = dataclasses.replace(stored, image_metadata=described)
        file = images.reuse_file(pictures[0], self.pixels, self.image_format)
        try:
            return self._encoded(
                stored, self._samples(item, pictures), item.has_labels, shapes, file
            )
        except PixelTypeError:
            if not self.may_widen:
                raise
        # A blank stands in. Its kind has the build choose a wider type, and write all again.
        blank = np.zeros((1, 1, self.pixels.channels), self.pixels.dtype)
        sample = Sample(item.key, blank, Geometry.identity((1, 1)), filename=item.images[0].path)
        stored = dataclasses.replace(stored, fingerprint="")
        return self._encoded(stored, [sample], item.has_labels, shapes, None)

    def _encoded(
        self,
        stored: StoredSample,
        samples: Iterable[Sample],
        has_labels: bool,
        shapes: ShapeOptions,
        file: images.StoredImage | None,
    ) -> EncodedSample:
        records: list[tuple[bytes, Summary]] = []
        warnings, instances = list[str](), 0
        tallies: collections.Counter[str] = collections.Counter()
        for sample in samples:
            records += self._records(sample, shapes, file)
            tallies.update(sample.tallies)
            warnings += [one for one in sample.warnings if one not in warnings]
            instances += len(sample.instances)
        stored = dataclasses.replace(
            stored,
            has_labels=has_labels,
            tallies=dict(tallies),
            warnings=tuple(warnings),
            is_unknown=not (has_labels or sample.is_labelled),
            filename=sample.filename,
        )
        if shapes.resize != "tile":
            kept = sum(len(summary.areas) for _, summary in records)
            stored = stored.with_lost_instances(instances - kept)
        return EncodedSample(stored, records)

    def _records(
        self, sample: Sample, shapes: ShapeOptions, file: images.StoredImage | None
    ) -> Iterator[tuple[bytes, Summary]]:
        image_format: str = self.image_format
        if image_format == "auto":
            image_format = "raw" if shapes.size or not self.pixels.suits_png else "png"
        self._check_scaled(sample, shapes)
        for shaped in normalize_shape(sample, shapes):
            if file and image_format != "raw" and shaped.geometry.is_identity:
                yield codec.encode_sample(shaped, file)
            else:
                image = images.encode_image(shaped.image, image_format, self.jpeg_quality)
                yield codec.encode_sample(shaped, image)

    def _check_scaled(self, sample: Sample, shapes: ShapeOptions) -> None:
        """Scaling the short side of a thin strip can ask for billions of pixels."""
        height, width = shapes.geometries(sample.geometry.size)[0].scaled
        if height * width > (limit := self.loader.files.limits.max_pixels):
            raise SampleError(
                sample.filename or sample.key,
                f"expected at most {limit:,} pixels once scaled, found {height}x{width}. "
                "Give --resize fit, or raise --max-pixels.",
            )

    def _check(self, sample: Sample) -> None:
        expected = (*sample.geometry.size, self.pixels.channels), self.pixels.dtype
        found = sample.image.shape, sample.image.dtype.name
        if found != expected:
            raise SampleError(
                sample.filename or sample.key,
                f"expected an image of shape and type {expected}, found {found}. Keep the shape "
                "and type in your own step, and let the plan's options change them.",
            )


def _unwritten(item: Entry | Sample, fingerprint: str, kind: PixelKind) -> StoredSample:
    text = metadata.encode(item.metadata)
    return StoredSample(item.key, fingerprint, kind, (), item.group, fold=item.fold, metadata=text)
