"""One folder a sample: `<id>/images/*` with `<id>/masks/*`."""

import itertools
import posixpath
from collections.abc import Iterator

from maskrecords.layouts.entry import Entry
from maskrecords.layouts.layout import Layout
from maskrecords.layouts.mask_files import MaskFiles
from maskrecords.layouts.source import is_image


class SampleFolders(Layout):
    name = "sample-folders"

    def scan(self) -> Iterator[Entry]:
        images = filter(is_image, self.source.files)
        for folder, found in itertools.groupby(images, lambda file: posixpath.dirname(file.path)):
            files = tuple(found)
            key, role, label = f"{folder}/".rpartition("/masks/")
            if role:
                masks = MaskFiles(files, label[:-1]) if label else MaskFiles(files)
                yield Entry(key, annotations=(masks,), origin=key)
            elif folder.endswith("/images"):
                yield Entry(posixpath.dirname(folder), images=files)
