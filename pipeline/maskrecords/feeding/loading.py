"""Turns records into a batch of images with their masks, which are still runs."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from maskrecords.feeding import augmenting, own_function, repeats
from maskrecords.feeding.colors import jitter_color
from maskrecords.feeding.order import look_up
from maskrecords.feeding.placement import Placement
from maskrecords.feeding.planning.epochs import EpochPlan
from maskrecords.feeding.planning.items import narrow
from maskrecords.feeding.reading import RecordReader, parse
from maskrecords.ops import geometry, no_data, rectangles, summary_rows
from maskrecords.ops.decoding import decode_stored, dtype_of
from maskrecords.ops.rectangles import Rectangles
from maskrecords.ops.scaling import Scaler
from maskrecords.records import keys
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.keys import Feature

_FEATURES = (
    *(keys.KEY, keys.ENCODED, keys.FORMAT, keys.ORIENTATION, keys.SCALED, keys.ORIGIN),
    *(keys.RUNS, keys.NUM_RUNS, keys.IGNORE_RUNS, keys.IS_CROWD, keys.IS_REGION),
)


@dataclasses.dataclass(frozen=True)
class LoadedBatch:
    """A batch before its targets are made. Instances are listed one sample after the other.

    Attributes:
        images: `[B, H, W, C]`, with their stored values, or as `Scaler.prepare` left them.
        shapes: `[B, 2]`, each image's shape before it was padded to the batch's.
        is_content: `[B, H, W]`, false on padding.
        masks: The runs of the instances. An instance may be left with none.
        ignored: The runs of the pixels that are not labelled.
        frame_of: For each instance, the index of its sample.
        is_labelled: `[B]`, false for a sample whose labels are not known.
        rows: The inputs of the tf.Transform graph, if they were asked for.
    """

    keys: tf.Tensor
    images: tf.Tensor
    shapes: tf.Tensor
    is_content: tf.Tensor
    masks: Rectangles
    ignored: Rectangles
    frame_of: tf.Tensor
    is_crowd: tf.Tensor
    is_region: tf.Tensor
    is_labelled: tf.Tensor
    rows: dict[str, Any]


class BatchLoader:
    """Reads, decodes, places and augments the entries of a plan."""

    def __init__(
        self, dataset: StoredDataset, plan: EpochPlan, scaler: Scaler, *, with_rows: bool
    ) -> None:
        self._plan = plan
        self.pixels = dataset.manifest.pixels
        self._scaler = scaler
        items = plan.items
        self._formats = sorted(plan.totals.formats)
        self._row_features = summary_rows.INPUTS if with_rows else {}
        self._reader = RecordReader(
            dataset, items.shards, items.shard_numbers, items.offsets, items.lengths
        )
        # Only the tables that `load` looks into become a part of the graph.
        self._is_labelled = tf.constant(items.is_labelled)
        self._positions = tf.constant(items.positions)
        self._starts = tf.constant(plan.starts)
        self._canvases = tf.constant(plan.canvases)
        self._canvas_numbers = tf.constant(plan.canvas_numbers)
        geometries = [(g.original, g.scaled, g.origin, g.size) for g in items.geometries]
        self._geometries = tf.constant(narrow(np.array(geometries)))
        self._geometry_numbers = tf.constant(items.geometry_numbers)
        if function := plan.options.augment.function:
            own_function.try_function(
                function, plan.canvas, self.pixels.channels, dtype_of(scaler.pixels)
            )

    def load(self, entries: tf.Tensor, epochs: tf.Tensor) -> LoadedBatch:
        """Returns the samples of `[B]` entries; those of a window follow one another."""
        plan, options, augment = self._plan, self._plan.options, self._plan.options.augment
        items = entries
        if options.window:
            frames = tf.range(options.window, dtype=tf.int64)
            items = tf.reshape(look_up(self._starts, entries)[:, None] + frames, [-1])
        record, numbers = self._read(items)
        geometries = look_up(self._geometries, look_up(self._geometry_numbers, items))
        stored, scaled, origin, size = tf.unstack(geometries, axis=1)
        names = record[keys.KEY]
        if options.resize == "tile":
            names = _tile_keys(names, origin)
        epochs = tf.repeat(epochs, options.frames)
        draws = augmenting.Draws(options.seed, names, epochs, options.frames)

        masks = Rectangles.from_runs(record[keys.RUNS], record[keys.NUM_RUNS].values)
        unpadded = tf.minimum(stored, record[keys.SCALED] - record[keys.ORIGIN])
        content = _content(unpadded)
        is_crowd = record[keys.IS_CROWD].values > 0
        plain = Placement(stored, scaled, origin, size, plan.scales, plan.crops)
        foreground = masks.of(~is_crowd) if augment.foreground else masks
        placement = augmenting.draw_placement(plain, augment, draws, content, foreground)

        if options.batching == "ragged":
            canvas = tf.reduce_max(placement.shapes, axis=0)
        elif plan.canvas:
            canvas = tf.constant(plan.canvas, tf.int64)
        else:
            canvas = self._canvases[look_up(self._canvas_numbers, entries[0])]
        loaded = LoadedBatch(
            keys=names,
            images=self._images(record, numbers, unpadded, placement, canvas),
            shapes=placement.shapes,
            is_content=_fill(placement.move(content), canvas),
            masks=placement.move_runs(masks),
            ignored=placement.move_runs(Rectangles.from_runs(record[keys.IGNORE_RUNS])),
            frame_of=record[keys.IS_CROWD].indices[:, 0],
            is_crowd=is_crowd,
            is_region=record[keys.IS_REGION].values > 0,
            is_labelled=tf.gather(self._is_labelled, items),
            rows={name: record[feature] for name, feature in self._row_features.items()},
        )
        return self._augment_pixels(loaded, draws)

    def _read(self, items: tf.Tensor) -> tuple[dict[Feature, Any], tf.Tensor | None]:
        """Returns each item's features. If records repeat, `ENCODED` holds each image only once.

        The second result is then the place of each item's image there.
        """
        features, channels = (*_FEATURES, *self._row_features.values()), self.pixels.channels
        if not self._plan.repeats_records:
            return parse(self._reader.read(items), features, channels), None
        firsts, numbers = repeats.distinct(look_up(self._positions, items))
        record = parse(self._reader.read(tf.gather(items, firsts)), features, channels)
        for feature in record.keys() - {keys.ENCODED}:
            record[feature] = repeats.take_rows(record[feature], numbers)
        return record, numbers

    def _images(
        self,
        record: dict[Feature, Any],
        numbers: tf.Tensor | None,
        unpadded: tf.Tensor,
        placement: Placement,
        canvas: tf.Tensor,
    ) -> tf.Tensor:
        encoded, scaler = record[keys.ENCODED], self._scaler
        dtype = dtype_of(scaler.pixels)
        is_padded = self._plan.options.batching != "fixed"
        shape = [unpadded.shape[0], *(self._plan.canvas or (None, None)), self.pixels.channels]
        move_image = self._image_mover(placement)

        def decode(number: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
            kind, orientation, stored = (
                tf.gather(each, index)
                for each in (record[keys.FORMAT], record[keys.ORIENTATION], placement.stored)
            )
            data = tf.gather(encoded, number)
            image = decode_stored(data, kind, orientation, stored, self.pixels, self._formats)
            return scaler.prepare(image, unpadded[index]) if scaler.prepares else image

        def place(image: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
            image = move_image(image, index)
            return geometry.window(image, (0, 0), canvas) if is_padded else image

        if numbers is not None:
            images = repeats.map_samples(decode, place, numbers, dtype)
        elif (
            self._formats == ["raw"]
            and placement.is_identity
            and not (is_padded or scaler.prepares)
        ):
            images = tf.reshape(tf.io.decode_raw(encoded, dtype), [-1, *shape[1:]])
        else:
            images = tf.map_fn(
                lambda index: place(decode(index, index), index),
                tf.range(tf.size(encoded)),
                fn_output_signature=dtype,
            )
        return tf.ensure_shape(images, shape)

    def _image_mover(self, placement: Placement) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        pixels, size = self._scaler.pixels, self._plan.compiled_window
        if size and pixels.dtype == "uint8" and not pixels.may_lack_data:
            return placement.compiled_mover(self._scaler.resample, size)
        return placement.image_mover(self._scaler.resample)

    def _augment_pixels(self, loaded: LoadedBatch, draws: augmenting.Draws) -> LoadedBatch:
        """Applies the augmentations that work on whole images. They see missing pixels as 0."""
        options, augment = self._plan.options, self._plan.options.augment
        if not (augment.changes_color or augment.function):
            return loaded
        images, is_known, pixels = loaded.images, loaded.is_content, self._scaler.pixels
        if pixels.may_lack_data:
            missing = no_data.find(images, pixels.no_data)
            images, is_known = no_data.blanked(images, missing), is_known & ~missing[..., 0]
        if augment.changes_color:
            images = jitter_color(images, is_known, augment, draws, self._plan.suits_xla)
        if augment.function:
            shapes = None if options.batching == "fixed" else loaded.shapes
            images, sources = own_function.apply_function(
                augment.function, images, loaded.is_content, shapes, draws
            )
            loaded = dataclasses.replace(
                loaded,
                is_content=sources > 0,
                masks=rectangles.follow(loaded.masks, sources),
                ignored=rectangles.follow(loaded.ignored, sources),
            )
            if pixels.may_lack_data:
                numbered = tf.pad(tf.reshape(missing, [tf.shape(missing)[0], -1]), [[0, 0], [1, 0]])
                missing = tf.gather(numbered, sources, batch_dims=1)[..., None]
        if pixels.may_lack_data:
            images = tf.where(missing, no_data.marker(pixels.no_data, images.dtype), images)
        return dataclasses.replace(loaded, images=images)


def _tile_keys(names: tf.Tensor, origins: tf.Tensor) -> tf.Tensor:
    """Returns the keys that `Geometry.tile_key` gives."""
    tops, lefts = tf.unstack(tf.strings.as_string(origins), axis=1)
    return tf.strings.join([names, "@", tops, "_", lefts])


def _content(shapes: tf.Tensor) -> Rectangles:
    """Returns one rectangle for each frame, of these shapes, in its top left corner."""
    heights, widths = tf.unstack(shapes, axis=1)
    frames, corner = tf.range(tf.size(heights, tf.int64)), tf.zeros_like(heights)
    return Rectangles(frames, frames, corner, corner, heights, widths)


def _fill(content: Rectangles, canvas: tf.Tensor) -> tf.Tensor:
    """Returns bool `[B, H, W]`, true inside each frame's one rectangle."""
    rows, columns = tf.range(canvas[0]), tf.range(canvas[1])
    in_rows = (content.top[:, None] <= rows) & (rows < content.bottom[:, None])
    in_columns = (content.left[:, None] <= columns) & (columns < content.right[:, None])
    return in_rows[:, :, None] & in_columns[:, None]
