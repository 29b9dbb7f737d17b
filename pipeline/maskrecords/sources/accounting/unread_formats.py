"""Recognizes the forms of labels that no layout reads, so that a refusal can name them."""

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
_AS_CSV = "Save it as a CSV file with the columns path,label"

UNKNOWN = UnreadFormat("labels in a form that is not read", _AS_COCO)

_BY_EXTENSION = {
    "npy npz": UnreadFormat("NumPy arrays", _AS_PNG),
    "mat": UnreadFormat("MATLAB files", _AS_PNG),
    "nii nrrd mha mhd": UnreadFormat("NIfTI, NRRD or MetaImage volumes", _AS_PNG),
    "roi": UnreadFormat("ImageJ ROIs", _AS_PNG),
    "geojson shp gpkg": UnreadFormat("GeoJSON or other map shapes", _AS_PNG),
    "xlsx xls ods": UnreadFormat("a spreadsheet", _AS_CSV),
}
_BY_CONTENT = {
    r"<annotations>.*<(image|track) ": UnreadFormat("CVAT's XML", _AS_COCO),
    r'"shape_attributes"': UnreadFormat("VIA's JSON", _AS_COCO),
    r'"classTitle"': UnreadFormat("Supervisely's JSON", _AS_COCO),
    r'"(annotation_id|completed_by|from_name)"': UnreadFormat("Label Studio's JSON", _AS_COCO),
    r'"FeatureCollection"|"Feature"': UnreadFormat("GeoJSON", _AS_PNG),
    r'^\s*\{\s*"image"\s*:\s*\{.*"annotations"': UnreadFormat(
        "SA-1B's JSON", "Join them into one COCO file"
    ),
    r"(?m)^([-\d.]++ ++){8}[A-Za-z]\S*+( \d)?\s*$": UnreadFormat(
        "DOTA's oriented boxes", "Convert them to YOLO's polygons"
    ),
    r"^PK.*\.roi": UnreadFormat("ImageJ ROIs", _AS_PNG),
    r'^(?=.*"labels")(?=.*"(channel_names|modality)")': UnreadFormat(
        "nnU-Net's dataset.json, which names the classes", "Give it as --classes"
    ),
    r'^(?=.*"file_name")(?=.*"(images|annotations|categories)")': UnreadFormat(
        "a COCO file", "To read it instead, give it as SRC"
    ),
    r"<bndbox>": UnreadFormat("VOC's boxes", "To read them instead, give --layout voc-boxes"),
    r'"shapes"\s*:': UnreadFormat(
        "LabelMe's shapes", "To read them instead, give --layout labelme"
    ),
}
_BY_NAMES = {
    r"obj_class_to_machine_color\.json": UnreadFormat(
        "Supervisely's export of masks",
        "Give --masks '**/masks_machine' and --classes obj_class_to_machine_color.json",
    ),
    r"labelsTr/": UnreadFormat("nnU-Net's folders", "Give its dataset.json as --classes"),
    r"_cp_masks\.": UnreadFormat(
        "Cellpose's masks", "Give --masks '**/*_cp_masks.*' and --mask-values instances"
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
