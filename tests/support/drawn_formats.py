"""Writes the scene of `formats` as labelling tools export it."""

import json
import zipfile

import numpy as np
import roifile

from tests.support import arrays
from tests.support.formats import HEIGHT, WIDTH, WRITERS, corners, photo


def with_photos(scene, files, folder="{split}"):
    paths = (folder.format(split=shot.split) + f"/{shot.name}.png" for shot in scene.shots)
    return dict(zip(paths, map(photo, scene.shots), strict=True)) | files


def cvat(scene):
    def image(shot):
        points = (";".join(f"{x},{y}" for x, y in corners(thing)) for thing in shot.things)
        shapes = "".join(
            f'<polygon label="{thing.name}" points="{text}"/>'
            for thing, text in zip(shot.things, points, strict=True)
        )
        size = f'width="{WIDTH}" height="{HEIGHT}"'
        return f'<image name="{shot.name}.png" subset="{shot.split}" {size}>{shapes}</image>\n'

    text = f"<annotations><version>1.1</version>\n{''.join(map(image, scene.shots))}</annotations>"
    return with_photos(scene, {"annotations.xml": text}, "images/{split}")


def brush_code(mask):
    """Label Studio's code of RGBA values, in blocks that each repeat a value or list three."""
    values = np.repeat(255 * mask.ravel(), 4)
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for part in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        bits += f"000{2:03b}" + 3 * f"{part[0]:08b}" + f"111{len(part) - 4:016b}{part[0]:08b}"
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))


def label_studio(scene):
    def result(thing):
        points = (100 * np.array(corners(thing)) / (WIDTH, HEIGHT)).tolist()
        value = {"points": points, "polygonlabels": [thing.name]}
        size = {"original_width": WIDTH, "original_height": HEIGHT}
        return {"from_name": "label", "value": value, **size}

    tasks = [
        {
            "id": shot.number,
            "annotations": [{"completed_by": 1, "result": list(map(result, shot.things))}],
            "data": {"image": f"/data/local-files/?d={shot.split}/{shot.name}.png"},
        }
        for shot in scene.shots
    ]
    return with_photos(scene, {"project.json": json.dumps(tasks)})


def via(scene):
    def region(thing):
        xs, ys = np.transpose(corners(thing)).tolist()
        shape = {"name": "polygon", "all_points_x": xs, "all_points_y": ys}
        return {"shape_attributes": shape, "region_attributes": {"kind": thing.name}}

    files = {}
    for split in {shot.split for shot in scene.shots}:
        records = {
            shot.name: {"filename": f"{shot.name}.png", "regions": list(map(region, shot.things))}
            for shot in scene.shots
            if shot.split == split
        }
        files[f"{split}/via_region_data.json"] = json.dumps(records)
    return with_photos(scene, files)


def supervisely(scene):
    def drawn(thing):
        points = np.array(corners(thing)) - [[0, 0], [1, 0], [1, 1], [0, 1]]
        outline = {"exterior": points.tolist(), "interior": []}
        return {"classTitle": thing.name, "geometryType": "polygon", "points": outline}

    size = {"height": HEIGHT, "width": WIDTH}
    files = {
        f"{shot.split}/ann/{shot.name}.png.json": json.dumps(
            {"tags": [], "size": size, "objects": list(map(drawn, shot.things))}
        )
        for shot in scene.shots
    }
    return with_photos(scene, files, "{split}/img")


def geojson(scene):
    def feature(thing):
        geometry = {"type": "Polygon", "coordinates": [corners(thing)]}
        properties = {"objectType": "annotation", "classification": {"name": thing.name}}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    files = {
        f"{shot.split}/{shot.name}.geojson": json.dumps(
            {"type": "FeatureCollection", "features": list(map(feature, shot.things))}
        )
        for shot in scene.shots
    }
    return with_photos(scene, files)


def roi_set(rois):
    def save(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            for number, roi in enumerate(rois):
                archive.writestr(zipfile.ZipInfo(f"{number}.roi"), roi.tobytes())

    return arrays.saved(save)


def imagej(scene):
    def rois(shot):
        return [roifile.ImagejRoi.frompoints(corners(t), name=f"{t.name}-1") for t in shot.things]

    return with_photos(scene, {f"{s.split}/{s.name}.zip": roi_set(rois(s)) for s in scene.shots})


def dota(scene):
    files = {
        f"{shot.split}/labelTxt/{shot.name}.txt": "\n".join(
            f"{' '.join(map(str, np.ravel(corners(thing))))} {thing.name} 0"
            for thing in shot.things
        )
        for shot in scene.shots
    }
    return with_photos(scene, files, "{split}/images")


def box_table(scene):
    rows = [
        f"{shot.split}/{shot.name}.png,{name},{left},{top},{right},{bottom}"
        for shot in scene.shots
        for name, (top, left, bottom, right) in shot.things
    ]
    return with_photos(
        scene, {"boxes.csv": "\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows])}
    )


DRAWN_WRITERS = {
    writer.__name__.replace("_", "-"): writer
    for writer in (cvat, label_studio, via, supervisely, geojson, imagej, dota, box_table)
}
ALL_WRITERS = WRITERS | DRAWN_WRITERS
