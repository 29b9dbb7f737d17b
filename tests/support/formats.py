"""Writes one scene of labelled images in each format. An image's pixels tell which one it is."""

import dataclasses
import io
import json
from typing import NamedTuple

import numpy as np
from PIL import Image

HEIGHT, WIDTH = 24, 40


class Thing(NamedTuple):
    name: str
    box: tuple[int, int, int, int]  # top, left, bottom, right

    def mask(self):
        top, left, bottom, right = self.box
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        mask[top:bottom, left:right] = 1
        return mask


class Shot(NamedTuple):
    number: int
    name: str
    split: str
    things: tuple[Thing, ...]
    batch: str = "first"


@dataclasses.dataclass
class Scene:
    classes: list[str]
    shots: list[Shot]


def random_shot(rng, number, classes, split=None):
    """It has one thing in its left half and maybe one of another class in its right half."""
    things = []
    for half, name in enumerate(rng.permutation(classes)[: rng.integers(1, 3)].tolist()):
        top, left = rng.integers(2, 8), 20 * half + rng.integers(2, 6)
        box = top, left, top + rng.integers(6, 12), left + rng.integers(6, 12)
        things.append(Thing(name, tuple(map(int, box))))
    split = split or ("val" if number % 4 == 0 else "train")
    return Shot(number, f"shot{number}", split, tuple(things))


def random_scene(rng, count=8):
    classes = ["cat", "dog"]
    shots = [random_shot(rng, number, classes) for number in range(count)]
    for number, name in enumerate(classes * 2):
        shots[number] = shots[number]._replace(
            things=(shots[number].things[0]._replace(name=name),)
        )
    return Scene(classes, shots)


def png(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()


def photo(shot):
    pixels = np.random.default_rng(shot.number).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    pixels[0, 0] = shot.number, 7, 7
    return png(pixels)


def number_of(pixels):
    """Returns the number of the shot that an image shows, or None for any other picture."""
    corner = pixels[0, 0].tolist()
    return corner[0] if corner[1:] == [7, 7] else None


def corners(thing):
    top, left, bottom, right = thing.box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def sample_folders(scene):
    files = {}
    for shot in scene.shots:
        folder = f"{shot.split}/{shot.name}"
        files[f"{folder}/images/{shot.name}.png"] = photo(shot)
        for number, thing in enumerate(shot.things):
            files[f"{folder}/masks/{thing.name}/{number}.png"] = png(255 * thing.mask())
    return files


def class_map(shot, value_of):
    return sum((thing.mask() * value_of(thing.name) for thing in shot.things), np.uint8(0))


def parallel(scene):
    files = {"classes.txt": "\n".join(scene.classes)}
    for split in ("train", "val"):
        files[f"{split}.txt"] = "\n".join(s.name for s in scene.shots if s.split == split)
    for shot in scene.shots:
        files[f"images/{shot.name}.png"] = photo(shot)
        files[f"masks/{shot.name}.png"] = png(class_map(shot, lambda n: 1 + scene.classes.index(n)))
    return files


def cityscapes(scene):
    files = {}
    for shot in scene.shots:
        stem = f"{shot.split}/ulm/ulm_{shot.number}"
        values = sum(
            t.mask().astype(np.uint16) * {"cat": 24001, "dog": 26001}[t.name] for t in shot.things
        )
        files[f"leftImg8bit/{stem}_leftImg8bit.png"] = photo(shot)
        files[f"gtFine/{stem}_gtFine_instanceIds.png"] = png(values)
    return files


def coco(scene):
    files = {}
    for batch, split in {(shot.batch, shot.split) for shot in scene.shots}:
        shots = [shot for shot in scene.shots if (shot.batch, shot.split) == (batch, split)]
        annotations = [
            {
                "image_id": shot.number,
                "category_id": 1 + scene.classes.index(thing.name),
                "segmentation": [np.ravel(corners(thing)).tolist()],
            }
            for shot in shots
            for thing in shot.things
        ]
        document = {
            "images": [{"id": shot.number, "file_name": f"{shot.name}.png"} for shot in shots],
            "annotations": annotations,
            "categories": [{"id": n, "name": name} for n, name in enumerate(scene.classes, 1)],
        }
        files[f"{batch}/{split}/_annotations.coco.json"] = json.dumps(document)
        files |= {f"{batch}/{split}/{shot.name}.png": photo(shot) for shot in shots}
    return files


def yolo(scene):
    files = {"data.yaml": f"train: images/train\nval: images/val\nnames: {scene.classes}\n"}
    for shot in scene.shots:
        lines = [
            " ".join(
                map(
                    str,
                    [
                        scene.classes.index(t.name),
                        *(np.array(corners(t)) / (WIDTH, HEIGHT)).ravel(),
                    ],
                )
            )
            for t in shot.things
        ]
        files[f"images/{shot.split}/{shot.name}.png"] = photo(shot)
        files[f"labels/{shot.split}/{shot.name}.txt"] = "\n".join(lines)
    return files


def labelme(scene):
    files = {}
    for shot in scene.shots:
        shapes = [
            {
                "label": name,
                "shape_type": "rectangle",
                "points": [[left, top], [right - 1, bottom - 1]],
            }
            for name, (top, left, bottom, right) in shot.things
        ]
        files[f"{shot.split}/{shot.name}.png"] = photo(shot)
        document = {"shapes": shapes, "imagePath": f"{shot.name}.png"}
        files[f"{shot.split}/{shot.name}.json"] = json.dumps(document)
    return files


def voc_boxes(scene):
    files = {}
    for shot in scene.shots:
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>{left + 1}</xmin><ymin>{top + 1}</ymin>"
            f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
            for name, (top, left, bottom, right) in shot.things
        )
        files[f"{shot.split}/{shot.name}.png"] = photo(shot)
        files[f"{shot.split}/{shot.name}.xml"] = f"<annotation>{objects}</annotation>"
    return files


def run_lengths(mask, order="F"):
    edges = np.flatnonzero(np.diff(mask.ravel(order).astype(int), prepend=0, append=0)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def rle_csv(scene):
    files = {f"pictures/{shot.name}.png": photo(shot) for shot in scene.shots}
    for split in ("train", "val"):
        rows = [
            f"{shot.name},{thing.name},{run_lengths(thing.mask(), 'C')}"
            for shot in scene.shots
            for thing in shot.things
            if shot.split == split
        ]
        files[f"{split}.csv"] = "\n".join(["id,class,rle", *rows])
    return files


def table(scene):
    files = {f"pictures/{shot.name}.png": photo(shot) for shot in scene.shots}
    rows = [f"pictures/{shot.name}.png,{shot.things[0].name},{shot.split}" for shot in scene.shots]
    return files | {"labels.csv": "\n".join(["path,label,split", *rows])}


def class_folders(scene):
    return {f"{s.split}/{s.things[0].name}/{s.name}.png": photo(s) for s in scene.shots}


def images(scene):
    return {f"{shot.split}/{shot.name}.png": photo(shot) for shot in scene.shots}


WRITERS = {
    writer.__name__.replace("_", "-"): writer
    for writer in (
        *(sample_folders, parallel, cityscapes, coco, yolo, labelme, voc_boxes),
        *(rle_csv, table, class_folders, images),
    )
}


def true_labels(layout, shot):
    """Returns a shot's whole-image label and its sorted things, as a layout holds them."""
    if layout in ("table", "class-folders"):
        return shot.things[0].name, []
    names = {"cat": "person", "dog": "car"} if layout == "cityscapes" else {}
    things = [(names.get(name, name), box) for name, box in shot.things]
    return None, [] if layout == "images" else sorted(things)


def found_labels(label, instances):
    """Returns the same for what was read. A thing that does not fill its box gets none."""
    things = []
    for instance in instances:
        top, left, bottom, right = box = instance.pixel_box
        is_whole = instance.area == (bottom - top) * (right - left) and not instance.is_crowd
        things.append((instance.label, box if is_whole else ()))
    return label, sorted(things)
