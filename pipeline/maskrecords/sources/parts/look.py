"""Chooses the few bundles that a large source's plan is decided from.

They are some at random, and one for each kind of path, so that a small split or a rare kind of
mask is seen too. Every part is read together with them, and so sees the same tree of folders.
Some samples that each stray document names are among them, since it is judged by those.
"""

import dataclasses
import heapq
import re
import zlib
from collections.abc import Iterator

from maskrecords.sources import names
from maskrecords.sources.parts.claims import COMMON
from maskrecords.sources.parts.part import Part, Record
from maskrecords.storage.local import File

RANDOM_BUNDLES = 256
_KINDS_AT_A_LEVEL = 100
_TOP_FOLDERS = 3
_MENTIONING_DOCUMENTS = 32
_NUMBERED = re.compile(r"(?<![^\W_])[^\W\d_]*\d[^\W_]*")


def choose_look(part: Part, base: str) -> Part:
    """Choosing from the choices of several parts gives what choosing from all at once would."""
    firsts: dict[tuple[int, str], int] = {}
    for bundle, piece in part.pieces():
        for kind in enumerate(_kinds_of(piece, base)):
            if bundle < firsts.get(kind, bundle + 1):
                firsts[kind] = bundle
    chosen = {COMMON, *heapq.nsmallest(RANDOM_BUNDLES, part.bundles())}
    for level in {level for level, _ in firsts}:
        kinds = (kind for kind in firsts if kind[0] == level)
        chosen.update(firsts[kind] for kind in heapq.nsmallest(_KINDS_AT_A_LEVEL, kinds, key=_mix))
    documents = {mention.document for _, mention in part.mentions}
    judged = heapq.nsmallest(_MENTIONING_DOCUMENTS, documents, key=lambda d: (d.count("/"), d))
    mentions = [piece for piece in part.mentions if piece[1].document in judged]
    chosen.update(bundle for bundle, _ in mentions)
    return dataclasses.replace(part.only(chosen), mentions=mentions)


def _kinds_of(piece: File | Record, base: str) -> Iterator[str]:
    """Yields ever finer descriptions of a path, in which names with a digit are all alike."""
    if isinstance(piece, Record):
        yield f"{piece.document.removeprefix(base)} {piece.kind}"
        return
    yield ""
    path = piece.path.removeprefix(base)
    form = _NUMBERED.sub("0", path)
    folders = form.split("/")[:-1]
    for depth in range(_TOP_FOLDERS):
        yield "/".join(folders[: depth + 1])
    yield f"{names.folder_of(form)} {names.extension_of(path)}"
    yield form


def _mix(kind: tuple[int, str]) -> tuple[int, str]:
    return zlib.crc32(kind[1].encode(errors="surrogateescape")), kind[1]
