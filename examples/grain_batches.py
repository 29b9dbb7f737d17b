"""Reads shuffled batches with Grain, for JAX or any other framework.

    python examples/grain_batches.py records/

It needs the light install and Grain. See docs/pytorch.md.
"""

import grain
from absl import app

import maskrecords


def batches(
    samples: maskrecords.ArrayDataset, batch_size: int, epochs: int, workers: int
) -> grain.IterDataset:
    """A sample's epoch follows from its place in the stream, so checkpoints resume exactly."""
    return (
        grain.MapDataset.range(len(samples))
        .shuffle(seed=0)
        .repeat(epochs)
        .map_with_index(lambda place, index: samples.get(index, place // len(samples)))
        .batch(batch_size, batch_fn=samples.collate)
        .to_iter_dataset(grain.ReadOptions(num_threads=0))
        .mp_prefetch(grain.MultiprocessingOptions(num_workers=workers))
    )


def main(arguments: list[str]) -> None:
    samples = maskrecords.ArrayDataset(arguments[1], size=128, training=True, augment="flip,rotate")
    for batch in batches(samples, batch_size=16, epochs=2, workers=2):
        print(batch["image"].shape, batch["semantic"].shape)


if __name__ == "__main__":
    app.run(main)
