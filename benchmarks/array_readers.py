"""Prints how many samples a second two processes make of photos with `ArrayDataset`.

    array_readers pool RECORDS          as `photo_peers opencv` does, which hands no batch over
    array_readers dataloader RECORDS    through PyTorch's DataLoader, into the main process
    array_readers opencv SRC            the work of `photo_peers opencv`, through that DataLoader

All make batches of 16 uint8 images and class maps, flipped at random.
"""

import multiprocessing
import random
import sys
from pathlib import Path

import maskrecords
from benchmarks import peers, photo_peers

BATCHES = 4 * photo_peers.BATCHES

_samples = None


def photos(records):
    return maskrecords.ArrayDataset(
        records, targets="semantic", normalize="none", training=True, augment="flip"
    )


def draw_batches(length, count):
    return [random.choices(range(length), k=peers.BATCH) for _ in range(count + count // 10)]


def _keep(samples):
    global _samples
    _samples = samples


def _make_batch(indices):
    _samples.collate([_samples[index] for index in indices])


def pool_rate(samples):
    with multiprocessing.Pool(2, _keep, [samples]) as pool:
        batches = pool.imap_unordered(_make_batch, draw_batches(len(samples), BATCHES))
        return peers.rate(batches, BATCHES)


class OpenCvPhotos:
    def __init__(self, source):
        self._samples = photo_peers.samples(source)

    def __len__(self):
        return len(self._samples)

    def __getitem__(self, index):
        return photo_peers.opencv_sample(self._samples[index])


def dataloader_rate(samples, count):
    from torch.utils.data import DataLoader

    loader = DataLoader(samples, batch_sampler=draw_batches(len(samples), count), num_workers=2)
    return peers.rate(loader, count)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["pool", records]:
            print(round(pool_rate(photos(records))))
        case ["dataloader", records]:
            print(round(dataloader_rate(photos(records), BATCHES)))
        case ["opencv", source]:
            print(round(dataloader_rate(OpenCvPhotos(Path(source)), photo_peers.BATCHES)))
        case _:
            sys.exit(__doc__)
