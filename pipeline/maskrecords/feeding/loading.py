"""Turns records into a batch of images with their masks, which are still runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from maskrecords.feeding import repeats
from maskrecords.feeding.augmenting import own_function
from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.augmenting.geometry import draw_placement
from maskrecords.feeding.augmenting.pasting import paste
from maskrecords.feeding.augmenting.pixels import augment_pixels
from maskrecords.feeding.loaded import LoadedBatch
from maskrecords.feeding.lookup import Lookup
from maskrecords.feeding.order import look_up
from maskrecords.feeding.placement import Placement
from maskrecords.feeding.reading import RecordReader, parse
from maskrecords.ops import geometry, summary_rows
from maskrecords.ops.decoding import decode_stored, dtype_of
from maskrecords.ops.rectangles import Rectangles
from maskrecords.ops.scaling import Scaler
from maskrecords.planning.epochs import EpochPlan
from maskrecords.planning.items import narrow
from maskrecords.records import keys
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.keys import Feature

_FEATURES = (
    *(keys.KEY, keys.ENCODED, keys.FORMAT, keys.ORIENTATION, keys.SCALED, keys.ORIGIN),
    *(keys.RUNS, keys.NUM_RUNS, keys.IGNORE_RUNS, keys.IS_CROWD, keys.IS_REGION),
)


class BatchLoader:
    """Reads, decodes, places and augments the entries of a plan. A `lookup` gives class ids."""

    def __init__(
        self, dataset: StoredDataset, plan: EpochPlan, scaler: Scaler, lookup: Lookup | None
    ) -> None:
        self._plan = plan
        self.pixels = dataset.manifest.pixels
        self._scaler, self._lookup = scaler, lookup
        items = plan.items
        self._formats = sorted(plan.totals.formats)
        self._row_features = summary_rows.INPUTS if lookup else {}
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
        plan, augment, canvas = self._plan, self._plan.options.augment, None
        if plan.canvas:
            canvas = tf.constant(plan.canvas, tf.int64)
        elif plan.options.batching != "ragged":
            canvas = self._canvases[look_up(self._canvas_numbers, entries[0])]
        loaded, draws = self._place(entries, epochs, canvas)
        if augment.paste:
            donor, its_epoch = tf.unstack(draws.integers("donor", 2), axis=1)
            canvas = geometry.shape_of(loaded.images) if canvas is None else canvas
            donors, _ = self._place(donor % len(plan), its_epoch, canvas)
            loaded = paste(loaded, donors, augment.paste, draws)
        if augment.changes_pixels:
            loaded = augment_pixels(loaded, plan, self._scaler.pixels, draws)
        return loaded

    def _place(
        self, entries: tf.Tensor, epochs: tf.Tensor, canvas: tf.Tensor | None
    ) -> tuple[LoadedBatch, Draws]:
        """Reads samples, and pads them to the canvas, which by default just holds them."""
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
        draws = Draws(options.seed, names, epochs, options.frames)

        masks = Rectangles.from_runs(record[keys.RUNS], record[keys.NUM_RUNS].values)
        unpadded = tf.minimum(stored, record[keys.SCALED] - record[keys.ORIGIN])
        content = _content(unpadded)
        is_crowd = record[keys.IS_CROWD].values > 0
        outputs, class_ids = {}, tf.ones_like(is_crowd, tf.int64)
        if self._lookup:
            outputs = self._lookup({name: record[f] for name, f in self._row_features.items()})
            class_ids = outputs["class_id"].values
            masks = masks.of(class_ids > 0) if self._lookup.drops_classes else masks
        plain = Placement(stored, scaled, origin, size, plan.scales, plan.crops)
        foreground = masks.of(~is_crowd) if augment.foreground else masks
        placement = draw_placement(plain, augment, draws, content, foreground)

        canvas = tf.reduce_max(placement.shapes, axis=0) if canvas is None else canvas
        content = placement.move(content)
        loaded = LoadedBatch(
            keys=names,
            positions=look_up(self._positions, items),
            images=self._images(record, numbers, unpadded, placement, canvas),
            shapes=placement.shapes,
            content=content,
            is_content=_fill(content, canvas),
            masks=placement.move_runs(masks),
            ignored=placement.move_runs(Rectangles.from_runs(record[keys.IGNORE_RUNS])),
            frame_of=record[keys.IS_CROWD].indices[:, 0],
            class_ids=class_ids,
            is_crowd=is_crowd,
            is_region=record[keys.IS_REGION].values > 0,
            is_labelled=tf.gather(self._is_labelled, items),
            outputs=outputs,
        )
        return loaded, draws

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
