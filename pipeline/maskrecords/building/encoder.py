"""Decodes, resizes and encodes an entry as its records, without TensorFlow or Beam."""

import collections
import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

from maskrecords.decoding.pictures import Picture, PixelFormat, conform
from maskrecords.errors import MaskRecordsError, SampleError
from maskrecords.extras import MissingExtraError
from maskrecords.records import codec, images
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.stored_samples import StoredSample
from maskrecords.records.summaries import Summary
from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry, ShapeOptions
from maskrecords.samples.resizing import normalize_shape
from maskrecords.samples.sample import Sample
from maskrecords.sources.entry import Entry, UnreadableFileError
from maskrecords.sources.loading import Loader
from maskrecords.versions.fingerprints import Fingerprints
from maskrecords.versions.shards import EncodedSample


class Resizable(NamedTuple):
    """An entry or sample with the shape that it is to be given when it is written."""

    item: Entry | Sample
    shapes: ShapeOptions

    @property
    def key(self) -> str:
        return self.item.key


@dataclasses.dataclass(frozen=True)
class SampleEncoder:
    """Turns entries into records, in one data set's pixel format and image format."""

    loader: Loader
    pixels: PixelFormat
    image_format: images.ImageFormat
    jpeg_quality: int

    @functools.cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.loader, self.pixels, self.image_format, self.jpeg_quality)

    def decode(self, entry: Entry) -> tuple[Sample, Picture]:
        """Reads an entry at its own size, or raises `SampleError`."""
        path = entry.images[0].path
        picture = self.loader.picture(entry)
        labels = self.loader.labels(entry, picture)
        sample = Sample(
            key=entry.key,
            image=conform(path, picture, self.pixels),
            geometry=Geometry.identity((picture.pixels.shape[0], picture.pixels.shape[1])),
            instances=tuple(labels.instances),
            ignore=runs.union(labels.ignore) if labels.ignore else runs.NO_RUNS,
            label=entry.label,
            split=entry.split,
            group=entry.group,
            filename=path,
            source_id=entry.source_id,
            is_labelled=entry.is_labelled is not False,
            tallies=dict(labels.tallies + self._conversions(picture)),
            warnings=tuple(labels.warnings),
        )
        return sample, picture

    def attempt(self, resizable: Resizable) -> EncodedSample | StoredRejection:
        """Encodes a sample, or returns its rejection.

        That has no fingerprint if the sample must be read again, even if it has not changed.
        """
        item, shapes = resizable
        try:
            return self.encode(item, shapes)
        except SampleError as error:
            known = None
            if isinstance(item, Entry) and not isinstance(error, UnreadableFileError):
                known = self.fingerprints.of_failure(self.fingerprints.of_entry(item, shapes))
            return StoredRejection(
                key=item.key, path=error.path, reason=error.reason, fingerprint=known
            )
        except MissingExtraError:
            raise
        except Exception as error:
            raise MaskRecordsError(f"{item.key}: reading this sample raised {error!r}") from error

    def encode(self, item: Entry | Sample, shapes: ShapeOptions) -> EncodedSample:
        """Returns the records of an entry or of a decoded sample, or raises `SampleError`."""
        if isinstance(item, Sample):
            self._check(item)
            # A user's own step may have changed it, so it gets no fingerprint that could match.
            sample, kind, file, fingerprint = item, self.pixels.kind, None, ""
            has_labels = bool(item.instances or item.label)
        else:
            # An annotation may keep what it reads while it is drawn, so it is hashed first.
            fingerprint = self.fingerprints.of_entry(item, shapes)
            sample, picture = self.decode(item)
            kind, file = picture.kind, images.reuse_file(picture, self.pixels, self.image_format)
            has_labels = item.has_labels
        records = list(self._records(sample, shapes, file))
        stored = StoredSample(
            key=item.key,
            fingerprint=fingerprint,
            kind=kind,
            records=(),
            group=item.group,
            has_labels=has_labels,
            tallies=dict(sample.tallies),
            warnings=sample.warnings,
            is_unknown=not (has_labels or sample.is_labelled),
            filename=sample.filename,
        )
        if shapes.resize != "tile":
            _, summary = records[0]
            stored = stored.with_lost_instances(len(sample.instances) - len(summary.areas))
        return EncodedSample(stored, records)

    def _records(
        self, sample: Sample, shapes: ShapeOptions, file: images.StoredImage | None
    ) -> Iterator[tuple[bytes, Summary]]:
        image_format: str = self.image_format
        if image_format == "auto":
            image_format = "raw" if shapes.size or self.pixels.channels > 4 else "png"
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
        channels, depth = self.pixels
        expected = (*sample.geometry.size, channels), f"uint{depth}"
        found = sample.image.shape, sample.image.dtype.name
        if found != expected:
            raise SampleError(
                sample.filename or sample.key,
                f"expected an image of shape and type {expected}, found {found}. Keep the shape "
                "and type in your own step, and let the plan's options change them.",
            )

    def _conversions(self, picture: Picture) -> collections.Counter[str]:
        (bands, depth, has_alpha), (channels, stored_depth) = picture.kind, self.pixels
        is_narrowed = depth > stored_depth
        happened = {
            "grey images stored as colour": bands == 1 and channels >= 3,
            "colour images stored as grey": bands == 3 and channels <= 2,
            "images whose transparency was dropped (--channels 4 keeps it)": (
                has_alpha and channels in (1, 3)
            ),
            "images given an opaque alpha channel": (
                not has_alpha and channels in (2, 4) and bands != channels
            ),
            "8-bit images widened to 16 bits": depth < stored_depth,
            "16-bit images narrowed to 8 bits": is_narrowed,
            "16-bit images so dim that 8 bits leave them black (--depth 16 keeps them)": (
                is_narrowed and 0 < picture.pixels.max() < 256
            ),
        }
        return collections.Counter(name for name, is_so in happened.items() if is_so)
