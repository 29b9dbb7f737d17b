"""Single steps of the work, each with nothing around it. They show how much room is left.

limits list SRC            two processes look up the size and time of every file
limits read SRC            they also read every file
limits decode SRC          they also decode every image, but no mask
limits read-records OUT    samples/s: tf.data reads a data set's records, and checks them
limits decode-records OUT  samples/s: it also decodes their JPEG images
"""

import functools
import multiprocessing
import os
import sys
from collections.abc import Iterator
from pathlib import Path


def files_in(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    for folder, _, names in os.walk(path):
        yield from (f"{folder}/{name}" for name in names)


def visit(step: str, top: str) -> None:
    for path in files_in(top):
        os.stat(path)
        if step == "list":
            continue
        with open(path, "rb", buffering=0) as file:
            data = file.readall()
        if step == "decode" and os.path.basename(os.path.dirname(path)) == "images":
            import imagecodecs

            (imagecodecs.png_decode if path.endswith(".png") else imagecodecs.jpeg8_decode)(data)


def visit_all(step: str, source: Path) -> None:
    tops = (source / "images" if (source / "images").is_dir() else source).iterdir()
    with multiprocessing.Pool(2) as pool:
        pool.map(functools.partial(visit, step), map(str, tops), 16)


def records_rate(out: Path, decodes: bool) -> float:
    import tensorflow as tf

    from benchmarks import peers

    def decode(record: tf.Tensor) -> tf.Tensor:
        row = tf.io.parse_single_example(
            record, {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
        )
        return tf.shape(tf.io.decode_jpeg(row["image/encoded"], 3, dct_method="INTEGER_ACCURATE"))

    shards = tf.data.Dataset.from_tensor_slices(sorted(map(str, out.rglob("*.tfrecord"))))
    records = shards.repeat().interleave(
        lambda path: (
            tf.data.TFRecordDataset(path)
            .map(decode if decodes else tf.strings.length)
            .batch(peers.BATCH)
        ),
        cycle_length=2,
        num_parallel_calls=2,
    )
    return peers.rate(records.rebatch(peers.BATCH), 300 if decodes else 2000)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["list" | "read" | "decode" as step, source]:
            visit_all(step, Path(source))
        case ["read-records" | "decode-records" as step, out]:
            print(round(records_rate(Path(out), step == "decode-records")))
        case _:
            sys.exit(__doc__)
