"""Pictures of red and blue blobs, their COCO source, and networks that tell the two colours."""

import keras
import numpy as np
from pycocotools import mask as coco_masks
from scipy import ndimage

from tests.support.sources import random_mask
from tests.support.surveys import write

CATEGORIES = {"red": 0, "blue": 7}
CLASSES = ["background", *CATEGORIES]
SHAPES = ((40, 56), (33, 21), (48, 48), (24, 64))


def painted(rng, shape, count=3):
    """Returns an image and its class map. The blobs vary in strength, and so in their scores."""
    ids, image = np.zeros(shape, np.uint8), rng.integers(0, 20, (*shape, 3), np.uint8)
    for _ in range(count):
        mask, class_id = random_mask(rng, shape), rng.integers(1, 3)
        colour = np.zeros(3, np.uint8)
        colour[2 * class_id - 2] = rng.integers(170, 256)
        ids[mask], image[mask] = class_id, colour
    return image, ids


def areas_of(ids):
    """Returns the class and the mask of each connected area of a class map."""
    found = []
    for class_id, name in enumerate(CLASSES[1:], 1):
        numbers, count = ndimage.label(ids == class_id, np.ones((3, 3)))
        found += [(name, numbers == number) for number in range(1, count + 1)]
    return found


def write_coco(src, count=12):
    """Returns each key's image and class map. The last image is empty, and the odd ones are val."""
    rng, truths = np.random.default_rng(0), {}
    categories = [{"id": number, "name": name} for name, number in CATEGORIES.items()]
    documents = {
        split: {"info": {}, "images": [], "annotations": [], "categories": categories}
        for split in ("train", "val")
    }
    for n in range(count):
        key, split, shape = f"p{n:02}", ("train", "val")[n % 2], SHAPES[n // 2 % len(SHAPES)]
        image, ids = truths[key] = painted(rng, shape, 3 * (n < count - 1))
        write(src, {f"{split}/{key}.png": image})
        size = {"height": shape[0], "width": shape[1]}
        documents[split]["images"].append({"id": 100 + n, "file_name": f"{key}.png", **size})
        for number, (name, mask) in enumerate(areas_of(ids)):
            code = coco_masks.encode(np.asfortranarray(mask, np.uint8))
            annotation = {"id": 100 * n + number + 1, "image_id": 100 + n, "iscrowd": 0}
            documents[split]["annotations"].append(
                annotation
                | {"category_id": CATEGORIES[name], "area": int(mask.sum())}
                | {"bbox": coco_masks.toBbox(code).tolist()}
                | {"segmentation": code | {"counts": code["counts"].decode()}}
            )
    write(src, {f"annotations/instances_{s}.json": one for s, one in documents.items()})
    return truths


def segment(pixels):
    """Also takes a NumPy image."""
    weights = np.float32([[0, 1, 0], [0, 0, 0], [0, 0, 1]]) / 32
    return keras.ops.matmul(pixels, weights) - np.float32([0, 3, 3])


def instances(pixels):
    logits = segment(pixels)
    return keras.ops.concatenate([logits, keras.ops.max(logits[..., 1:], -1, keepdims=True)], -1)


def detect(pixels):
    """Gives a box for each cell of 4x4 pixels, with a score that grows with the paint around it."""
    logits = keras.ops.average_pool(segment(pixels), 12, 4, "same")[..., 1:]
    objectness = keras.ops.max(logits, -1, keepdims=True) - 1
    codes = objectness * np.float32([0.01, 0.02, 0.1, 0.1]) + np.float32([0.5, 0.5, 0.3, 0.3])
    return keras.ops.expand_dims(keras.ops.concatenate([codes, objectness, logits], -1), 3)


def classify(pixels):
    return keras.ops.mean(segment(pixels), (1, 2))[..., 1:]
