"""Encodes a sample as a record, and decodes it again."""

import hashlib
from typing import Any

import numpy as np

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.records import examples, keys
from maskrecords.records.images import StoredImage, decode_image
from maskrecords.records.summaries import Summary, summarize
from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry
from maskrecords.samples.sample import Instance, Sample
from maskrecords.samples.slices import volume_of


def id_from_key(key: str) -> int:
    """Returns a hash that is small enough for JSON to keep exact."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) >> 11


def _source_id(sample: Sample) -> int:
    return id_from_key(sample.key) if sample.source_id is None else sample.source_id


def encode_sample(sample: Sample, image: StoredImage) -> tuple[bytes, Summary]:
    """Returns a sample's serialized Example and its summary. The split and group are in neither."""
    instances, geometry = sample.instances, sample.geometry
    masks = [instance.runs for instance in instances]
    areas, boxes = runs.measure(masks)
    summary = summarize(sample, image.format, areas)
    joined, counts = runs.join(masks)
    height, width, channels = sample.image.shape
    ymin, xmin, ymax, xmax = (boxes / (height, width, height, width)).T.tolist()
    optional = {}
    if sample.image.dtype.kind != "u":
        optional[keys.DTYPE] = [sample.image.dtype.name.encode()]
    if sample.no_data is not None:
        optional[keys.NO_DATA] = [repr(float(sample.no_data)).encode()]
    record = examples.serialize(
        {
            **optional,
            keys.KEY: [sample.key.encode()],
            keys.FILENAME: [sample.filename.encode()],
            keys.SOURCE_ID: [b"%d" % _source_id(sample)],
            keys.LABEL: [(sample.label or "").encode()],
            keys.ENCODED: [image.data],
            keys.FORMAT: [image.format.encode()],
            keys.ORIENTATION: [image.orientation],
            keys.HEIGHT: [height],
            keys.WIDTH: [width],
            keys.CHANNELS: [channels],
            keys.DEPTH: [8 * sample.image.itemsize],
            keys.ORIGINAL: geometry.original,
            keys.SCALED: geometry.scaled,
            keys.ORIGIN: geometry.origin,
            keys.MEAN: summary.mean,
            keys.VARIANCE: summary.variance,
            keys.NUM_PIXELS: [summary.num_pixels - summary.num_no_data],
            keys.NUM_BACKGROUND: [summary.num_background],
            keys.CLASS: [name.encode() for name in summary.classes],
            keys.AREA: summary.areas,
            keys.YMIN: ymin,
            keys.XMIN: xmin,
            keys.YMAX: ymax,
            keys.XMAX: xmax,
            keys.IS_CROWD: [int(instance.is_crowd) for instance in instances],
            keys.IS_REGION: [int(instance.is_region) for instance in instances],
            keys.HAS_MASK: [int(instance.has_mask) for instance in instances],
            keys.NUM_RUNS: counts.tolist(),
            keys.RUNS: [joined.astype("<i4", copy=False).tobytes()],
            keys.IGNORE_RUNS: [sample.ignore.astype("<i4", copy=False).tobytes()],
        }
    )
    return record, summary


def _read_runs(data: bytes) -> runs.Runs:
    return np.frombuffer(data, "<i4").reshape(-1, 3)


def stored_image(example: examples.Parsed) -> StoredImage:
    return StoredImage(
        example[keys.ENCODED], example[keys.FORMAT].decode(), example[keys.ORIENTATION]
    )


def decode_sample(record: bytes, **unrecorded: Any) -> Sample:
    """Returns the sample that a serialized Example holds, with the fields that it does not."""
    example = examples.Parsed(record)
    shape = example[keys.HEIGHT], example[keys.WIDTH]
    dtype = example.text(keys.DTYPE) or f"uint{example[keys.DEPTH]}"
    marker = example.text(keys.NO_DATA)
    pixels = PixelFormat(example[keys.CHANNELS], dtype, float(marker) if marker else None)
    key = example[keys.KEY].decode()
    unrecorded["group"] = unrecorded.get("group") or volume_of(key)
    columns = zip(
        example[keys.CLASS],
        runs.split(_read_runs(example[keys.RUNS]), example[keys.NUM_RUNS]),
        example[keys.IS_CROWD],
        example[keys.IS_REGION],
        example[keys.HAS_MASK],
        strict=True,
    )
    sizes = (keys.ORIGINAL, keys.SCALED, keys.ORIGIN)
    original, scaled, origin = (tuple(example[feature]) for feature in sizes)
    return Sample(
        key=key,
        image=decode_image(stored_image(example), shape, pixels),
        geometry=Geometry(original, scaled, origin, shape),
        instances=tuple(
            Instance(name.decode(), mask, shape, bool(is_crowd), bool(is_region), bool(has_mask))
            for name, mask, is_crowd, is_region, has_mask in columns
        ),
        ignore=_read_runs(example[keys.IGNORE_RUNS]),
        label=example[keys.LABEL].decode() or None,
        filename=example[keys.FILENAME].decode(),
        source_id=int(example[keys.SOURCE_ID]),
        no_data=pixels.no_data,
        **unrecorded,
    )
