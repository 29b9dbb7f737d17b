"""Which sample folder a path belongs to, as far as that shows in the path."""

import dataclasses
from collections.abc import Iterator

from maskrecords.sources import names
from maskrecords.sources.parts.naming import Naming

IMAGE_NAMES = ("images", "image", "imgs", "img")
MASK_FOLDERS = ("masks", "mask", "labels", "label")


@dataclasses.dataclass(frozen=True)
class _ByFolder(Naming):
    most_per_name = 2

    def given_by(self, picture: str) -> str | None:
        folder = names.folder_of(picture)
        parent, _, name = folder.rpartition("/")
        name = name.lower()
        if name in MASK_FOLDERS or names.name_of(parent).lower() in MASK_FOLDERS:
            return None
        if name in IMAGE_NAMES:
            return parent
        return folder if names.stem_of(picture).lower() in (*IMAGE_NAMES, name) else None

    def names_of(self, path: str) -> Iterator[str]:
        parts = path.split("/")[:-1]
        for depth in range(len(parts)):
            yield "/".join(parts[: depth + 1])
        roles = (*IMAGE_NAMES, *MASK_FOLDERS)
        role = next((depth for depth, part in enumerate(parts) if part.lower() in roles), None)
        yield "/".join(parts[:role])


BY_FOLDER = _ByFolder()
