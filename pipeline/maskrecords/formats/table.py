"""A CSV file or DataFrame of image paths, with labels or with the paths of masks."""

from collections.abc import Collection, Iterator

from maskrecords.errors import Rejection, UsageError
from maskrecords.options import flag
from maskrecords.sources import names, table_cells, texts
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Rank, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.table_cells import Cells
from maskrecords.sources.tabular import Tabular
from maskrecords.sources.texts import Table
from maskrecords.storage.local import File
from maskrecords.text import listed

_MASK = texts.headings(
    "mask masks maskpath maskpaths maskfile maskfilename maskname maskid labelpath segmentation "
    "segpath annotationpath gt gtpath"
)


class PathTable(Tabular):
    name = "table"
    looks_for = "a table with a column of image paths and one of labels or masks, such as path,kind"
    columns = {  # noqa: RUF012
        "path": table_cells.PATH,
        "label": table_cells.LABEL,
        "mask": _MASK,
        "split": table_cells.SPLIT,
    }

    def is_complete(self, roles: Collection[str]) -> bool:
        return "path" in roles and ("label" in roles or "mask" in roles)

    def evidence(self) -> str | None:
        """A table counts if the user asked for one, or if it names images that are there."""
        source = self.source
        if source.named or source.frame is not None:
            if all(map(self._holds_boxes, self.tables)):
                self.rank = Rank.FALLBACK  # If nothing else fits, `scan` says what the table lacks.
            return source.named.path if source.named else table_cells.FRAME
        others = (table for table in self.tables if not self._holds_boxes(table))
        if naming_images := list(filter(self.names_images, others)):
            self.tables = naming_images
            return self.tables[0].path
        self.rank = Rank.FOLDER_NAMES
        return next((flag(name) for name in self.chosen_by if getattr(source.options, name)), None)

    def _holds_boxes(self, table: Table) -> bool:
        return bool(table_cells.box_columns(table.header)) and "mask" not in self.places(
            table.header
        )

    def entries(self, table: Table, rows: list[tuple[int, Cells]]) -> Iterator[Entry | Rejection]:
        for _, row in rows:
            row.update({r: by_reference.plain_path(row[r]) for r in ("path", "mask") if r in row})
        _take_label_files_as_masks(rows)
        self._check_for_boxes(table, rows)
        images = self._locate(table, [row for _, row in rows if row["path"]])
        wanted = {row.get("mask", "") for _, row in rows} - {""}
        masks = {}
        if wanted:
            masks = ImagesByReference(self.source, for_masks=True).locate(wanted, table.path)
        self._declare_labels(table, {row.get("label", "") for _, row in rows} - {""})
        for line, row in rows:
            path, mask = row["path"], row.get("mask")
            entry = self.start_entry(table, line, row, path, images.get(path, []))
            where = table_cells.at(table, line)
            annotations = (MaskFiles(tuple(masks[mask])),) if mask and masks[mask] else ()
            if isinstance(entry, Rejection):
                yield entry
                yield Entry(entry.key, tuple(images.get(path, ())), annotations)
                continue
            yield entry._replace(annotations=annotations, label=row.get("label") or None)
            if row.get("label") == "":
                reason = f"expected a label {where}, found an empty cell. Add it, or drop the row."
                yield Rejection(entry.key, entry.images[0].path, reason)
            elif mask and len(masks[mask]) != 1:
                found = listed(file.path for file in masks[mask]) or "no such file"
                reason = f"expected one mask file {where}, found {found}. Mend the path."
                yield Rejection(entry.key, mask, reason)

    def _locate(self, table: Table, rows: list[Cells]) -> dict[str, list[File]]:
        """Finds each row's image. Puts the label before each path if that finds more of them."""
        images = self.images.locate({row["path"] for row in rows}, table.path)
        in_folders = [names.below(row.get("label", ""), row["path"]) for row in rows]
        if _count_found(images) < len(set(in_folders)):
            by_label = self.images.locate(set(in_folders), table.path)
            in_place = {
                path: [file for file in files if f"/{path}" in f"/{file.path}"]
                for path, files in by_label.items()
            }
            if _count_found(in_place) > _count_found(images):
                for row, path in zip(rows, in_folders, strict=True):
                    row["path"] = path
                return in_place
        return images

    def _check_for_boxes(self, table: Table, rows: list[tuple[int, Cells]]) -> None:
        """Raises if the labels are those of boxes, unless the user asked for whole images'."""
        columns = table_cells.box_columns(table.header)
        if not columns or any("mask" in row for _, row in rows):
            return
        has_one_row_each = len({row["path"] for _, row in rows}) == len(rows)
        if not (self.source.options.layout and has_one_row_each):
            whole = " If only each image's class is wanted, give --layout table."
            raise UsageError(
                f"{table.path}: expected a label for each whole image, found the columns "
                f"{listed(columns)}. {table_cells.BOXES_WAY_OUT}."
                f"{whole if has_one_row_each else ''}"
            )

    def _declare_labels(self, table: Table, found: set[str]) -> None:
        ordered = sorted(found.union(label.name for label in self.labels))
        if found and self.source.frame is not None:
            column = self.source.frame.iloc[:, self.places(table.header)["label"]]
            ordered = list(map(texts.as_text, getattr(column.dtype, "categories", ordered)))
        self.labels = [SourceClass(name) for name in ordered]


def _count_found(images: dict[str, list[File]]) -> int:
    return len({files[0] for files in images.values() if len(files) == 1})


def _take_label_files_as_masks(rows: list[tuple[int, Cells]]) -> None:
    """In `image,label` tables for segmentation, the label is a file."""
    cells = [row["label"] for _, row in rows if row.get("label") and "mask" not in row]
    if cells and set(map(names.extension_of, cells)) <= {"png", "tif", "tiff", "gif", "bmp", "jpg"}:
        for _, row in rows:
            row["mask"] = by_reference.plain_path(row.pop("label"))
