"""`ArrayDataset`: a stored data set as a sequence of NumPy samples, for any framework."""

import logging
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np

from maskrecords.arrays import collating
from maskrecords.arrays.epochs import SharedEpoch
from maskrecords.arrays.loading import FrameLoader
from maskrecords.arrays.scaling import Scaler
from maskrecords.arrays.targets import Targets
from maskrecords.errors import UsageError
from maskrecords.planning.allocator import expect_any_batches
from maskrecords.planning.augment import Augment
from maskrecords.planning.epochs import plan_epoch
from maskrecords.planning.options import EPOCHS, InputOptions
from maskrecords.planning.request import Vocabulary, make_request
from maskrecords.planning.sampling import entry_weights
from maskrecords.records.choosing.choice import Classes, Keys, Splits
from maskrecords.records.dataset import open_dataset
from maskrecords.text import counted

_LOG = logging.getLogger(__name__)

_Size = int | str | Sequence[int]


class ArrayDataset:
    """A map-style data set, in key order. `samples[i]` is a dict: one row of `input_fn`'s batch.

    It imports neither TensorFlow nor PyTorch, and can be pickled and read from many processes.
    The arguments are those of `input_fn`, with these differences:

    Args:
        size: Without it, each sample keeps its own shape. `collate` makes batches of those.
        training: Leave out the samples whose labels are not known. Nothing is shuffled.
        augment: An `Augment` or its text, or `function(image, mask, seed) -> (image, mask)` on
            NumPy arrays. See `Augment.function` for the mask. Call `set_epoch` for new draws.

    Attributes:
        class_names: The name of each class id, with "background" first.
        label_names: The name of each id of a whole-image label.

    Raises:
        UsageError: The arguments do not suit each other or the data set.
        DataError: A file of the data set is missing or damaged.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        split: Splits = "train",
        *,
        keys: Keys = None,
        classes: Classes = None,
        fold: int | None = None,
        targets: str | Sequence[str] = ("semantic",),
        size: _Size | None = None,
        resize: str = "fit",
        overlap: int = 0,
        normalize: str | Mapping[str, Any] = "standard",
        training: bool = False,
        augment: Any = None,
        seed: int = 0,
        class_weights: bool = False,
        max_instances: int | None = None,
        mini_mask_size: _Size = 28,
        grid_size: _Size = 13,
        anchors: Any = 3,
        window: int | None = None,
        shift: int | None = None,
        version: int | None = None,
    ) -> None:
        given = {name: one for name, one in locals().items() if name in InputOptions.model_fields}
        options = InputOptions(**given)
        self._dataset = open_dataset(out, options.version, keys=keys, classes=classes, fold=fold)
        self._plan = plan_epoch(self._dataset, options)
        manifest = self._dataset.manifest
        vocabulary = Vocabulary.of(manifest)
        self._request = make_request(self._dataset, self._plan, vocabulary)
        self._scaler = Scaler(options.normalize, manifest)
        self._loader = FrameLoader(self._dataset, self._plan, self._scaler, vocabulary.class_ids)
        self._epoch, self._is_random = SharedEpoch(), options.augment != Augment()
        self.class_names, self.label_names = manifest.class_names, manifest.label_names
        if self._request.has_unknown_samples and "weights" not in self._request.names:
            unknown = counted(int((~self._plan.items.is_labelled).sum()), "sample")
            _LOG.warning(
                f"The labels of {unknown} are not known, and would be learned as background. Give "
                'training=True to leave them out, or use the target "weights".'
            )

    def __len__(self) -> int:
        return len(self._plan)

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        if self._is_random:
            self._epoch.count_read(len(self))
        return self.get(index, self._epoch.number)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        """Is the same in every run, since Grain compares it with that in a checkpoint."""
        dataset, split = self._dataset, self._plan.options.split
        details = f"version={dataset.manifest.version}, samples={len(self)}"
        return f"ArrayDataset({dataset.root!r}, {split!r}, {details})"

    def get(self, index: SupportsIndex, epoch: SupportsIndex = 0) -> dict[str, Any]:
        """Returns a sample as it is augmented in an epoch, whichever epoch is set."""
        entry = operator.index(index)
        if not -len(self) <= entry < len(self):
            raise IndexError(f"Expected an index below {len(self)}, found {entry}.")
        # This is done here, since a worker that was given a pickle never ran `__init__`.
        expect_any_batches()
        rows = []
        for frame in self._loader.load(entry % len(self), _checked(epoch)):
            targets = Targets(frame, self._request, self._dataset.manifest)
            image = self._scaler.scale(frame.image)
            rows.append({"image": image, **{name: targets[name] for name in self._request.names}})
        return collating.stack(rows) if self._plan.options.window else rows[0]

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Sets the epoch that augmentation draws for, also in workers that are already running."""
        self._epoch.set(_checked(epoch))

    def collate(self, samples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Returns a batch of NumPy arrays, padded to the largest image as `input_fn` pads.

        It also has `shape`, `[B, 2]`: each image's height and width before that padding.
        """
        pixels = self._scaler.pixels
        black = self._scaler.scale(np.zeros((1, 1, pixels.channels), pixels.dtype))
        return collating.collate(samples, black[0, 0])

    def sampling_weights(self, sampling: Any = "balanced") -> np.ndarray:
        """Returns float64 `[len]` for a weighted sampler, given `input_fn`'s `sampling`."""
        return entry_weights(self._dataset, self._plan, sampling)


def _checked(epoch: SupportsIndex) -> int:
    if not 0 <= (number := operator.index(epoch)) < EPOCHS:
        raise UsageError(f"epoch: expected a whole number from 0 to 2**40 - 1, found {number}.")
    return number
