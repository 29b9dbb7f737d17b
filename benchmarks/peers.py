"""What a user would write instead of this project: the baselines of every speed ratio.

    peers.py write SRC OUT      two processes, Pillow and pycocotools, to 256x256 TFRecords
    peers.py pack SRC OUT       records with a PNG image and a PNG instance map (input of read-png)
    peers.py read-png OUT       samples/s from those records
    peers.py read-folders SRC   samples/s straight from the folders, masks merged with tf.map_fn

SRC holds <id>/images/*.png and <id>/masks/*.png. Needs tensorflow, pillow and pycocotools.
"""

import io
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

SIZE = 256
BATCH = 16


def load(folder):
    image = Image.open(next((folder / "images").iterdir())).convert("RGB")
    masks = (Image.open(path) for path in sorted((folder / "masks").iterdir()))
    return (
        image.resize((SIZE, SIZE), Image.BILINEAR),
        [np.asarray(mask.resize((SIZE, SIZE), Image.NEAREST)) > 0 for mask in masks],
    )


def as_rle(folder):
    from pycocotools import mask as coco

    image, masks = load(folder)
    rles = [coco.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
    return {
        "image": [image.tobytes()],
        "masks": [rle["counts"] for rle in rles],
        "boxes": [coco.toBbox(rles).tobytes()],
    }


def as_png(folder):
    image, masks = load(folder)
    ids = np.zeros((SIZE, SIZE), np.uint16)
    for number, mask in enumerate(masks, 1):
        ids[mask] = number
    return {"image": [png(image)], "ids": [png(Image.fromarray(ids))]}


def png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def write(encode, samples, out, chunk=4):
    Path(out).mkdir(parents=True, exist_ok=True)
    with multiprocessing.Pool(2) as pool:
        rows = pool.imap_unordered(encode, samples, chunk)
        import tensorflow as tf  # After the fork, while the workers are busy.

        with tf.io.TFRecordWriter(f"{out}/peer.tfrecord") as writer:
            for row in rows:
                example = tf.train.Example()
                for name, values in row.items():
                    example.features.feature[name].bytes_list.value.extend(values)
                writer.write(example.SerializeToString())


def png_dataset(out):
    import tensorflow as tf

    spec = dict.fromkeys(("image", "ids"), tf.io.FixedLenFeature([], tf.string))

    def decode(record):
        row = tf.io.parse_single_example(record, spec)
        return tf.io.decode_png(row["image"], 3), tf.io.decode_png(row["ids"], 1, tf.uint16)

    def finish(images, ids):
        return tf.cast(images, tf.float32) / 255, tf.cast(ids, tf.int32)

    records = tf.data.TFRecordDataset(f"{out}/peer.tfrecord").repeat().shuffle(256)
    batches = records.map(decode, tf.data.AUTOTUNE).batch(BATCH)
    return batches.map(finish, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def folder_dataset(source):
    import tensorflow as tf

    def read(path, channels, method):
        pixels = tf.io.decode_png(tf.io.read_file(path), channels)
        return tf.cast(tf.image.resize(pixels, (SIZE, SIZE), method), tf.float32) / 255

    def sample(folder):
        paths = tf.io.matching_files(folder + "/masks/*.png")
        masks = tf.map_fn(lambda p: read(p, 1, "nearest"), paths, fn_output_signature=tf.float32)
        image = read(tf.io.matching_files(folder + "/images/*.png")[0], 3, "bilinear")
        return image, tf.reduce_max(masks, 0)

    folders = tf.data.Dataset.from_tensor_slices(sorted(map(str, Path(source).iterdir())))
    return folders.repeat().map(sample, tf.data.AUTOTUNE).batch(BATCH).prefetch(tf.data.AUTOTUNE)


def rate(dataset, batches):
    """Samples per second over `batches` batches, after a tenth as many for warm-up."""
    stream = iter(dataset)
    for _ in range(max(1, batches // 10)):
        next(stream)
    start = time.perf_counter()
    for _ in range(batches):
        next(stream)
    return batches * BATCH / (time.perf_counter() - start)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", source, out]:
            write(as_rle, sorted(Path(source).iterdir()), out)
        case ["pack", source, out]:
            write(as_png, sorted(Path(source).iterdir()), out)
        case ["read-png", out]:
            print(round(rate(png_dataset(out), 400)))
        case ["read-folders", source]:
            print(round(rate(folder_dataset(source), 20), 1))
        case _:
            sys.exit(__doc__)
