"""A generated COCO data set with results for it, and pycocotools' scores of those."""

import json

import numpy as np
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support.sources import random_mask, save_image

CATEGORIES = {2: "ant", 3: "bee", 7: "cat"}
SHAPES = ((37, 45), (50, 31))


def shapes_of(mask):
    code = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    return {
        "segmentation": {"size": code["size"], "counts": code["counts"].decode()},
        "bbox": coco_masks.toBbox(code).tolist(),
        "area": int(mask.sum()),
    }


def write_coco(src, seed, count=25):
    """Returns the annotation file, and results that are near, of a wrong class or spurious."""
    rng = np.random.default_rng(seed)
    images, annotations, results = [], [], []
    for number in range(count):
        (height, width), id = SHAPES[number % 2], 100 + 3 * number
        pixels = rng.integers(0, 255, (height, width, 3), np.uint8)
        save_image(src / "val" / f"{number:03}.png", pixels)
        images.append({"id": id, "file_name": f"{number:03}.png", "height": height, "width": width})
        found = [(None, random_mask(rng, (height, width))) for _ in range(rng.integers(3))]
        for _ in range(rng.integers(6)):
            category, mask = int(rng.choice([*CATEGORIES])), random_mask(rng, (height, width))
            fields = {"image_id": id, "category_id": category, "iscrowd": int(rng.random() < 0.2)}
            annotations.append({"id": len(annotations) + 1, **fields, **shapes_of(mask)})
            for _ in range(rng.integers(3)):
                found += [(rng.choice([None, *[category] * 5]), np.roll(mask, rng.integers(3), 1))]
        for category, mask in found:
            shapes, category = shapes_of(mask), int(category or rng.choice([*CATEGORIES]))
            shapes["bbox"] = (shapes["bbox"] + rng.random(4)).tolist()
            score = round(rng.random(), 1)
            results.append({"image_id": id, "category_id": category, "score": score, **shapes})
    categories = [{"id": id, "name": name} for id, name in CATEGORIES.items()]
    document = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (src / "annotations").mkdir()
    (path := src / "annotations/instances_val.json").write_text(json.dumps(document))
    return path, results


def coco_scores(annotations, results, kind, most=100):
    """Returns pycocotools' finished evaluation, over all areas."""
    truth = COCO(annotations)
    evaluation = COCOeval(truth, truth.loadRes(json.loads(json.dumps(results))), kind)
    evaluation.params.maxDets = [most]
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation
