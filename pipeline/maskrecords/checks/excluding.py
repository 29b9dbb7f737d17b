"""Writes the `--exclude` that leaves some samples out of the next version, and no others."""

import glob
import shlex
from collections.abc import Collection, Iterator
from typing import NamedTuple

from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.manifest import find_manifest
from maskrecords.samples.regions import image_of_region
from maskrecords.sources import names
from maskrecords.text import fold, listed

MOST_EXCLUDED = 2000
"""A command for more samples may be longer than a shell takes."""


class Remedy(NamedTuple):
    """A sentence of advice, and the fields of a `Finding` that carry it out."""

    advice: str
    exclude: tuple[str, ...] = ()
    command: str | None = None


class _NoCommandError(Exception):
    """Says why there is no command, and what to do instead."""


def remedy_for(dataset: StoredDataset, keys: Collection[str]) -> Remedy:
    """Takes the keys that the samples have in the source."""
    if not keys:
        return Remedy("")
    try:
        if len(keys) > MOST_EXCLUDED:
            raise _NoCommandError(
                f"{len(keys):,} files are too many for a command. Remove them and their labels "
                "from the source."
            )
        if dataset.manifest.version != dataset.versions()[-1]:
            raise _NoCommandError("Check the current version for the command that removes them.")
        if dataset.manifest.merge:
            advice = "This command leaves the files out of the parts, and merges those again."
            return Remedy(advice, command=" && ".join(_commands(dataset, keys)))
        exclude = _globs(dataset, keys)
    except _NoCommandError as reason:
        return Remedy(str(reason))
    if not dataset.manifest.source:
        return Remedy(f"Build again with {shlex.join(_flags(exclude))}.", exclude)
    advice = "This command leaves the files out with their labels, and deletes nothing."
    return Remedy(advice, exclude, _update(dataset, exclude))


def _flags(exclude: Collection[str]) -> list[str]:
    return [word for one in exclude for word in ("--exclude", one)]


def _update(dataset: StoredDataset, exclude: Collection[str] = ()) -> str:
    return shlex.join(["maskrecords", "update", dataset.root, *_flags(exclude)])


def _commands(dataset: StoredDataset, keys: Collection[str]) -> Iterator[str]:
    """Yields the updates of the parts that hold the samples, and then that of their merge."""
    from maskrecords.building.continuing import find_source

    if not (merge := dataset.manifest.merge):
        yield _update(dataset, _globs(dataset, keys))
        return
    for part in merge.sources:
        prefix, root = f"{part.name}/", find_source(part.path, dataset.root)
        if own := [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]:
            found = find_manifest(root)
            if not found or found.version != part.version or not (found.source or found.merge):
                raise _NoCommandError(
                    f"The part {part.name!r} has moved or changed, or does not know its source. "
                    "Build it again without the files, and merge again."
                )
            yield from _commands(open_dataset(root), own)
    yield _update(dataset)


def _globs(dataset: StoredDataset, keys: Collection[str]) -> tuple[str, ...]:
    """Returns the globs that the build has, since a flag replaces those, and one for each key.

    A glob also matches in another case, without an extension, and all that lies below it. So
    where a key would take another sample with it, the image's path is tried.
    """
    unwanted = set(keys)
    paths = {key: path for key, path in _files(dataset) if key in unwanted}
    choices = {key: [*filter(None, (key, paths[key]))] for key in sorted(unwanted)}
    safe = {fold(name) for each in choices.values() for name in each}
    for key, path in _files(dataset):
        if key not in unwanted:
            for name in map(fold, (key, path)):
                safe.difference_update((name, *names.folders_above(name)))
            safe.discard(fold(names.without_extension(path)))
    chosen = {key: [n for n in each if fold(n) in safe] for key, each in choices.items()}
    if unclear := [key for key, each in chosen.items() if not each]:
        raise _NoCommandError(
            f"--exclude cannot tell {listed(map(repr, unclear))} from a sample that should stay. "
            "Rename one of the two in the source, build again, and check again."
        )
    # `./` makes a glob start from the source, and not match that name in every folder.
    added = (f"./{glob.escape(each[0])}" for each in chosen.values())
    return (*(dataset.manifest.options.get("exclude") or ()), *added)


def _files(dataset: StoredDataset) -> Iterator[tuple[str, str]]:
    """Yields the key and the image's path that each record has in the source."""
    for _, table in dataset.index().parts("sample", "filename"):
        keys = map(image_of_region, table["sample"].to_pylist())
        yield from zip(keys, table["filename"].fill_null("").to_pylist(), strict=True)
