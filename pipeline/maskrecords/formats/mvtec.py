"""MVTec AD, and the data sets of defects that copy its folders."""

import collections
import functools
import re
from collections.abc import Iterator

from maskrecords.sources import names
from maskrecords.sources.drawings.drawing import Drawing
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.storage.local import File

_PATH = re.compile(r"(?:(.*)/)?(train|validation|test|ground_truth)/([^/]+)/([^/]+)")
_SOUND = ("good", "ok")


class MVTec(Layout):
    name = "mvtec"
    looks_for = "test/good/x.png, and test/<defect>/x.png with ground_truth/<defect>/x_mask.png"
    refines = ("parallel",)
    unlabelled = "skip"
    has_other_classes = False
    naming = BY_STEM

    @functools.cached_property
    def _pictures(self) -> dict[File, tuple[str, ...]]:
        """The product, the top folder, the defect and the name of each picture."""
        matches = ((file, _PATH.fullmatch(file.path)) for file in self.source.listing.pictures)
        return {file: match.groups("") for file, match in matches if match}

    def evidence(self) -> str | None:
        if not any("ground_truth/" in folder for folder in self.source.folders):
            return None
        options, kinds = self.source.options, {parts[1:3] for parts in self._pictures.values()}
        is_whole = all(
            file in self._pictures or "ground_truth/" not in file.path
            for file in self.source.listing.pictures
        )
        has_sound = any(defect in _SOUND for _, defect in kinds)
        if not (is_whole and has_sound) or options.folder_names or options.images:
            return None
        masks = (
            (file, parts) for file, parts in self._pictures.items() if parts[1] == "ground_truth"
        )
        return next((file.path for file, parts in masks if ("test", parts[2]) in kinds), None)

    def scan(self) -> Iterator[Entry]:
        masks = collections.defaultdict(list)
        for file, (product, folder, defect, name) in self._pictures.items():
            key = names.without_extension(file.path)
            if folder == "ground_truth":
                stem = re.sub(r"_(mask|gt)$", "", names.without_extension(name), flags=re.I)
                masks[names.below(product, f"test/{defect}/{stem}"), defect].append(file)
            else:
                # An image in `good` has no mask because it has no defect.
                annotations = (Drawing(()),) if defect in _SOUND else ()
                yield Entry(key, (file,), annotations, split=names.SPLIT_WORDS[folder])
        self.classes = [SourceClass(name) for name in sorted({defect for _, defect in masks})]
        for (key, defect), files in masks.items():
            yield Entry(key, annotations=(MaskFiles(tuple(files), defect),), origin=files[0].path)
