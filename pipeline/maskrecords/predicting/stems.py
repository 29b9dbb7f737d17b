"""What the files of each image are called."""

from collections.abc import Sequence

from maskrecords.errors import UsageError
from maskrecords.exporting.file_names import safe_paths
from maskrecords.predicting.file_names import COPIES
from maskrecords.predicting.finding.batch import Input
from maskrecords.predicting.options import Format
from maskrecords.sources import names
from maskrecords.sources.listing import OVERLAY, PROBABILITIES, is_picture
from maskrecords.text import counted, printable

_ENDINGS = tuple(map(names.without_extension, (OVERLAY, PROBABILITIES)))
# Ultralytics finds a label file by the last of these folders in its image's path.
_ROLES = ("images", "labels")


def file_stems(
    inputs: Sequence[Input], format: Format, notes: list[str], home: str | None = None
) -> dict[str, str]:
    """Returns a path without an extension for each key. It is the key, where that is safe.

    `home` is the output folder, if that is the folder of the images too.
    """
    own = {one.key: one.stem for one in inputs if one.stem and format == "png"}
    if home and format in ("labelme", "yolo"):
        return _in_place(inputs, f"{home}/{COPIES if format == 'yolo' else ''}")
    wanted = {one.key: one.key for one in inputs if one.key not in own}
    if format == "yolo":
        bare = {key: names.key_of(f"{key}.jpg") for key in wanted}
        wanted = bare if len({*bare.values()}) == len(bare) else wanted

    def is_reserved(name: str) -> bool:
        is_taken = name.endswith(_ENDINGS) or (format == "yolo" and name in _ROLES)
        return is_taken or (format != "png" and is_picture(name))

    safe = safe_paths(map(printable, wanted.values()), nested=True, is_reserved=is_reserved)
    stems = {key: safe[printable(stem)] for key, stem in wanted.items()}
    if changed := [key for key in wanted if stems[key] != wanted[key]]:
        notes.append(
            f"The files of {counted(len(changed), 'key')} get a safe name, such as "
            f"{stems[changed[0]]} for {changed[0]!r}."
        )
    return own | stems


def _in_place(inputs: Sequence[Input], folder: str) -> dict[str, str]:
    """A labelling tool finds a label file by its image's path, whatever the key is."""
    stems: dict[str, Input] = {}
    for one in inputs:
        stem = names.without_extension(one.origin.removeprefix(folder))
        if not one.origin.startswith(folder) or stem in stems:
            raise UsageError(
                f"{one.origin}: expected each image in {folder} and with a stem of its own, so "
                "that its labels can go with it, found this one. Give another folder as --out."
            )
        stems[stem] = one
    return {one.key: stem for stem, one in stems.items()}
