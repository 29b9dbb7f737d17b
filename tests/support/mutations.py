"""The things that happen to a folder of data. Each changes `files`, and says what to look for."""

import json
import posixpath
import re
from typing import NamedTuple

import numpy as np

from tests.support.formats import HEIGHT, WIDTH, png


class Mutation(NamedTuple):
    """
    Attributes:
        touched: The paths, before and after, of the files that were changed.
        must_name: Text that a build which goes on has to show.
        is_harmless: It may not stop a build.
        says_empty: The path of a file that may now say that there is no object.
    """

    touched: tuple[str, ...] = ()
    must_name: str = ""
    is_harmless: bool = False
    says_empty: str = ""


def pick(rng, items):
    items = sorted(items)
    return items[rng.integers(len(items))]


def folders_of(files):
    return {path[: match.start()] for path in files for match in re.finditer("/", path)}


def add_company(rng, files):
    company = {
        "README.md": "# Data\n\nshot1.png shows a cat.",
        "LICENSE": "Public domain.",
        "notes.txt": "Taken in May.",
        "convert.py": "labels = {}",
        "requirements.txt": "",
        "loss.csv": "epoch,loss\n1,0.5\n2,0.4",
        "settings.json": '{"epochs": 3}',
        ".DS_Store": "x",
        "Thumbs.db": "x",
    }
    name = pick(rng, company)
    path = posixpath.join(pick(rng, {"", *folders_of(files)}), name)
    files[path] = company[name]
    return Mutation((path,), is_harmless=True)


def add_other_labels(rng, files):
    stem = pick(rng, (path for path in files if re.search(r"(shot\d|8bit)\.png", path)))[:-4]
    forms = {
        f"{stem}.pts": "1 2\n3 4",
        f"{stem}_seg.npy": b"\x93NUMPY",
        f"{stem}.geojson": '{"type": "FeatureCollection"}',
        "boxes.csv": f"image,xmin,ymin,xmax,ymax\n{posixpath.basename(stem)}.png,1,2,3,4",
        "annotations.xml": '<annotations><image name="a"><box label="x"/></image></annotations>',
        "extra_labels.csv": "",
        f"drawn/{posixpath.basename(stem)}.png": png(255 * np.eye(HEIGHT, WIDTH, dtype=np.uint8)),
    }
    path = pick(rng, forms)
    files[path] = forms[path]
    return Mutation((path,), must_name=path)


def rename_file(rng, files):
    old = pick(rng, files)
    folder, name = posixpath.split(old)
    stem, extension = posixpath.splitext(name)
    name = pick(
        rng,
        [f"{stem}x{extension}", f"other{extension}", f"{name}.bak", f"{stem}{extension.upper()}"],
    )
    files[posixpath.join(folder, name)] = files.pop(old)
    return Mutation((old, posixpath.join(folder, name)))


def move_file(rng, files):
    old = pick(rng, files)
    new = posixpath.join(
        pick(rng, ["misc", "preview", posixpath.join(posixpath.dirname(old), "sub")]),
        posixpath.basename(old),
    )
    files[new] = files.pop(old)
    return Mutation((old, new))


def empty_file(rng, files):
    path = pick(rng, files)
    files[path] = b""
    return Mutation(
        (path,), says_empty=path if re.fullmatch(r"(labels|.*/labelTxt)/.*\.txt", path) else ""
    )


def duplicate_file(rng, files):
    old = pick(rng, files)
    stem, extension = posixpath.splitext(old)
    new = stem + pick(rng, [" - Copy", " copy"]) + extension
    files[new] = files[old]
    return Mutation((new,))


def _relocate(rng, files, keeps_the_old):
    old = pick(rng, folders_of(files))
    new = pick(
        rng,
        [
            f"{old}x",
            f"{old} copy",
            f"misc/{posixpath.basename(old)}",
            posixpath.join(posixpath.dirname(old), "vis"),
        ],
    )
    inside = [path for path in files if path.startswith(f"{old}/")]
    moved = {
        new + path[len(old) :]: files[path] if keeps_the_old else files.pop(path) for path in inside
    }
    files.update(moved)
    return Mutation((*([] if keeps_the_old else inside), *moved))


def move_folder(rng, files):
    return _relocate(rng, files, keeps_the_old=False)


def duplicate_folder(rng, files):
    return _relocate(rng, files, keeps_the_old=True)


def _records_in(document):
    if isinstance(document, list):
        return document
    if all(isinstance(value, dict) for value in document.values()):
        return list(document.values())
    lists = [value for value in document.values() if isinstance(value, list)]
    return [document, *(record for found in lists for record in found)]


def add_field(rng, files):
    documents = [path for path in files if path.endswith((".json", ".xml", ".csv", ".yaml"))]
    if not documents:
        return add_company(rng, files)
    path, field = pick(rng, documents), pick(rng, ["weather", "depth_hint", "keypoints"])
    text = files[path]
    if path.endswith(".json"):
        document = json.loads(text)
        records = _records_in(document)
        records[rng.integers(len(records))][field] = [1, 2, 2]
        files[path] = json.dumps(document)
    elif path.endswith(".xml"):
        place = pick(rng, ["</object>", "</annotation>"]) if "</object>" in text else "</image>"
        files[path] = text.replace(place, f"<{field}>5</{field}>{place}", 1)
    elif path.endswith(".csv"):
        header, *rows = text.split("\n")
        files[path] = "\n".join([f"{header},{field}", *(f"{row},5" for row in rows)])
    else:
        files[path] = f"{text}{field}: 5\n"
    return Mutation((path,), must_name=field, is_harmless=True)


def drop_table(rng, files):
    tables = [path for path in files if "/" not in path]
    if not tables:
        return add_company(rng, files)
    path = pick(rng, tables)
    del files[path]
    return Mutation((path,))


MUTATIONS = (
    *(add_company, add_other_labels, add_field, drop_table),
    *(rename_file, move_file, empty_file, duplicate_file, move_folder, duplicate_folder),
)
