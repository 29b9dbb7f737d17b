"""`input_fn`: reads a stored data set as a `tf.data.Dataset` of batches."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.feeding.batches import make_batch
from maskrecords.feeding.delivery import deliver, only_gpu
from maskrecords.feeding.loading import BatchLoader
from maskrecords.feeding.lookup import Lookup
from maskrecords.feeding.order import batch_indices
from maskrecords.feeding.scaling import make_scaling
from maskrecords.ops.geometry import SizeLike, plain_python
from maskrecords.ops.scaling import Scaler
from maskrecords.planning.allocator import expect_blocks
from maskrecords.planning.epochs import EpochPlan, plan_epoch
from maskrecords.planning.options import InputOptions
from maskrecords.planning.request import Request, make_request
from maskrecords.planning.sampling import entry_weights
from maskrecords.records.choosing.choice import Classes, Keys, Splits
from maskrecords.records.dataset import open_dataset

# Fewer batches are made ahead where they would take more memory than this.
_BYTES_AHEAD = 2**30


def input_fn(
    out: str | os.PathLike[str],
    split: Splits = "train",
    *,
    keys: Keys = None,
    classes: Classes = None,
    fold: int | None = None,
    batch_size: int = 16,
    targets: str | Sequence[str] = ("semantic",),
    size: SizeLike | None = None,
    resize: str = "fit",
    overlap: int = 0,
    batching: str = "fixed",
    buckets: int | Sequence[SizeLike] | None = None,
    normalize: str | Mapping[str, Any] = "standard",
    training: bool = False,
    sampling: Any = None,
    epoch: int | str | None = None,
    augment: Any = None,
    seed: int = 0,
    skip: int = 0,
    as_supervised: bool = False,
    class_weights: bool = False,
    max_instances: int | None = None,
    mini_mask_size: SizeLike = 28,
    grid_size: SizeLike = 13,
    anchors: Any = 3,
    sparse_grid: bool = False,
    window: int | None = None,
    shift: int | None = None,
    version: int | None = None,
    transform: str | os.PathLike[str] | None = None,
    input_context: tf.distribute.InputContext | None = None,
    device: str | None = "auto",
) -> tf.data.Dataset:
    """Returns batches `{"image": [B, H, W, C], target: ...}` of a built data set.

    Args:
        out: The data set's folder.
        split: A split's name, several, or "all".
        keys: Read only these records, or all tiles and slices of these samples.
        classes: The names of the classes to keep, or a dict that gives each a new name. Ids count
            from 1 in this order, and other classes become background.
        fold: Read this fold as the split `eval`, and the other folds as `train`.
        batch_size: Samples, or windows, in a batch. With `input_context`, over all replicas.
        targets: Some of union, count, semantic, instance_map, boundary, weights, stack, sparse,
            mini_masks, boxes, classes, is_crowd, num_instances, grid, label, key and
            known_classes, fields of the metadata, or outputs of the data set's `preprocessing_fn`.
        size: One side, or (height, width), to resize to while reading.
        resize: "fit", "stretch", "crop", "short-side" or "tile", as for `build`.
        overlap: Pixels that neighbouring tiles share.
        batching: "fixed" needs one shape, "bucket" puts equal shapes together, and "ragged"
            gives `RaggedTensor`s.
        buckets: The sizes to pad up to, or how many such sizes to choose.
        normalize: "standard" is the tf.Transform graph's scaling, "unit" is 0 to 1, and "none"
            keeps the stored values, for `ops.Standardize` to scale inside the model. The others
            are "imagenet", "mean=M,deviation=D", "window=LOW:HIGH" and "percentiles=1:99".
        training: Give full, shuffled batches for ever, instead of each sample once in key order.
        sampling: How often training draws each sample: "balanced" by class, or by a weight for
            each key, as a dict or a Series. By default, each is drawn once in an epoch.
        epoch: Give only this epoch of training, so that `len` is known. "new" gives another one
            each time that the dataset is iterated.
        augment: An `Augment`, its text form such as "flip,crop=224", or a function.
        seed: Determines the order and the augmentation.
        skip: The number of batches to leave out at the start. Their records are not read.
        as_supervised: Give `(image, target)` for `model.fit`, and weights third if any can
            differ from 1. Several targets are a dict.
        class_weights: Weigh pixels and labels by the analyzed weight of their class.
        max_instances: The length `N` of padded targets; by default the data set's most.
        mini_mask_size: The size of `mini_masks`.
        grid_size: The cells along each side of `grid`, or (rows, columns).
        anchors: `[A, 2]` (height, width) in 0 to 1, or how many to fit (see `fit_anchors`).
        sparse_grid: Give `grid` as a `SparseTensor`.
        window: Give `[B, window, ...]`, consecutive slices of a volume, or samples of a group.
        shift: The step from one window to the next; by default `window`.
        version: An earlier version of the data set.
        transform: The folder of another tf.Transform output to apply.
        input_context: Makes this one worker's share, in batches for one replica.
        device: Where batches are prefetched to. "auto" is the GPU, if there is just one and it
            can hold them; None is the host, which iterator checkpoints need.

    Raises:
        UsageError: The arguments do not suit each other or the data set.
        DataError: A file of the data set is missing or damaged.
    """
    given = {name: value for name, value in locals().items() if name in InputOptions.model_fields}
    options = InputOptions(**given)
    context = input_context or tf.distribute.InputContext()
    if options.batch_size % context.num_replicas_in_sync:
        raise UsageError(
            f"batch_size: expected a multiple of the {context.num_replicas_in_sync} replicas that "
            f"share each batch, found {batch_size}."
        )
    replica_batch = context.get_per_replica_batch_size(options.batch_size)

    stored = open_dataset(out, options.version, keys=keys, classes=classes, fold=fold)
    plan = plan_epoch(stored, options)
    weights = None if sampling is None else entry_weights(stored, plan, sampling)
    # Keras and tf.distribute may call this while tracing; the tables and the graph outlive that.
    with tf.init_scope():
        lookup = Lookup(stored, plan)
        request = make_request(stored, plan, lookup.vocabulary())
        scaler = Scaler(options.normalize, stored.manifest.pixels, lookup.graph)
        needs_ids = request.needs_rows or lookup.drops_classes
        loader = BatchLoader(stored, plan, scaler, lookup if needs_ids else None)
        scale = make_scaling(plan, scaler)

    @plain_python
    def load(entries: tf.Tensor, epochs: tf.Tensor) -> Any:
        return make_batch(loader.load(entries, epochs), request, scale)

    ahead = max(
        1, _BYTES_AHEAD // (replica_batch * _bytes_per_entry(plan, request, loader.pixels.channels))
    )
    cores = os.cpu_count() or 1
    expect_blocks(int(1.5 * plan.items.lengths.mean()) * replica_batch * options.frames)
    # A finished batch keeps its place until it is taken, so one more place keeps all cores busy.
    # Resizing takes so long that this wait hardly counts, and the place would only cost memory.
    places = cores if plan.scales else cores + 1
    batches = batch_indices(plan, replica_batch, context, weights).map(
        load, num_parallel_calls=min(ahead, places), deterministic=True
    )
    batches = batches.with_options(
        _dataset_options(is_sharded=input_context is not None, fills_cores=ahead >= cores)
    )
    if ahead > 1:
        batches = batches.prefetch(1)
    if options.device == "auto":
        device = None if input_context else only_gpu(batches.element_spec)
    is_endless = options.training and options.epoch is None
    return deliver(batches, device, math.ceil(len(plan) / options.batch_size) if is_endless else 0)


def _bytes_per_entry(plan: EpochPlan, request: Request, channels: int) -> int:
    """Returns about the most memory that making one entry takes."""
    stack = request.max_instances if "stack" in request.names else 0
    copies = 3 if plan.options.augment.warps or plan.options.augment.degrades else 1
    per_pixel = 12 * channels * copies + 4 * len(request.names) + stack
    return int(plan.canvases.prod(axis=1).max()) * per_pixel * plan.options.frames


def _dataset_options(*, is_sharded: bool, fills_cores: bool) -> tf.data.Options:
    options = tf.data.Options()
    # Shards and the graph's tables never change, so a checkpoint need not hold them.
    options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    policies = tf.data.experimental.AutoShardPolicy
    policy = policies.OFF if is_sharded else policies.DATA
    options.experimental_distribute.auto_shard_policy = policy
    if fills_cores:
        # With a batch on each core, dividing an op among threads only adds hand-overs.
        options.threading.max_intra_op_parallelism = 1
    return options
