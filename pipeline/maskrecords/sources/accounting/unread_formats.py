"""Recognizes the forms of labels that a build did not read, so that a refusal can name them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from maskrecords.sources import names


class UnreadFormat(NamedTuple):
    """What some unread files seem to be, and how to get their labels read."""

    name: str
    way_out: str


_AS_COCO = "Export them as COCO JSON"
_AS_PNG = "Save each mask as a PNG or TIFF file"
_NAME_THEM = "If each is one image or one mask, name them with --images or --masks"
_AS_CSV = "Save it as a CSV file with the columns path,label"

UNKNOWN = UnreadFormat("labels in a form that is not read", _AS_COCO)


def _of_layout(name: str, layout: str) -> UnreadFormat:
    return UnreadFormat(name, f"To read that instead, give --layout {layout}")


_IMAGEJ = _of_layout("ImageJ's ROIs", "imagej")
_GEOJSON = _of_layout("GeoJSON", "geojson")
_BY_EXTENSION = {
    "npy npz": UnreadFormat("NumPy arrays", _NAME_THEM),
    "mat": UnreadFormat("MATLAB files", _AS_PNG),
    "nii": UnreadFormat("NIfTI volumes", _NAME_THEM),
    "h5 hdf5": UnreadFormat("HDF5 files", "Save each image and each mask with `numpy.save`"),
    "nrrd nhdr mha mhd hdr": UnreadFormat(
        "NRRD, MetaImage or Analyze volumes", "Save each as .nii.gz, as 3D Slicer and SimpleITK do"
    ),
    "roi": _IMAGEJ,
    "geojson": _GEOJSON,
    "shp gpkg": UnreadFormat(
        "shapes on a map", "Burn them into a mask for each image, as `gdal_rasterize` does"
    ),
    "qpdata": UnreadFormat("QuPath's own data", "Export each image's objects as GeoJSON"),
    "xlsx xls ods": UnreadFormat("a spreadsheet", _AS_CSV),
}
_BY_CONTENT = {
    r"<annotations>.*<(image|track) ": _of_layout("CVAT's XML", "cvat"),
    r'"shape_attributes"': _of_layout("VIA's JSON", "via"),
    r'"classTitle"': _of_layout("Supervisely's JSON", "supervisely"),
    r'"(annotation_id|completed_by|from_name)"': _of_layout("Label Studio's JSON", "label-studio"),
    r'"FeatureCollection"|"Feature"': _GEOJSON,
    r'^\s*\{\s*"image"\s*:\s*\{.*"annotations"': _of_layout("SA-1B's JSON", "sa-1b"),
    r"(?m)^([-\d.]++ ++){8}[A-Za-z]\S*+( \d)?\s*$": _of_layout("DOTA's oriented boxes", "dota"),
    r"^PK.*\.roi": _IMAGEJ,
    r'^(?=.*"labels")(?=.*"(channel_names|modality)")': UnreadFormat(
        "nnU-Net's dataset.json, which names the classes",
        "Put it beside imagesTr/ and labelsTr/, or give it as --classes",
    ),
    r'^(?=.*"file_name")(?=.*"(images|annotations|categories)")': UnreadFormat(
        "a COCO file", "To read it instead, give it as SRC"
    ),
    r"<bndbox>": _of_layout("VOC's boxes", "voc-boxes"),
    r'"shapes"\s*:': _of_layout("LabelMe's shapes", "labelme"),
}
_BY_NAMES = {
    r"obj_class_to_machine_color\.json": UnreadFormat(
        "Supervisely's export of masks",
        "Give --masks '**/masks_machine' and --classes obj_class_to_machine_color.json",
    ),
    r"task-\d+-annotation-\d+": UnreadFormat(
        "Label Studio's masks, which name their images only by the number of a task",
        "Export the project as JSON too, and put that file beside them",
    ),
}


def form_of(path: str) -> str:
    """Returns a file's extension, or for a compressed file the one before that."""
    return names.extension_of(re.sub(r"(?i)\.(gz|bz2|xz)$", "", path))


def by_extension(path: str) -> UnreadFormat | None:
    form = form_of(path)
    return next((one for forms, one in _BY_EXTENSION.items() if form in forms.split()), None)


def by_content(start: str) -> UnreadFormat | None:
    found = (one for mark, one in _BY_CONTENT.items() if re.search(mark, start[:20_000], re.DOTALL))
    return next(found, None)


def by_names(paths: Iterable[str]) -> UnreadFormat | None:
    """Recognizes the exports that are read only with flags, to explain why a build stopped."""
    text = "\n".join(paths)
    return next((one for mark, one in _BY_NAMES.items() if re.search(mark, text)), None)
