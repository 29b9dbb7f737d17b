"""Turns keys and class names into paths that are safe and distinct on every file system."""

import hashlib
import re
from collections.abc import Callable, Iterable

from maskrecords.text import fold

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ]|[. ]$')
# The names of Windows' devices, and of the system folders that a scan skips.
_RESERVED = re.compile(
    r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?|__macosx|@eadir|\$recycle\.bin|lost\+found", re.I
)
_LONGEST_NAME = 200
_LONGEST_PATH = 700
_KEPT_CHARACTERS = 40


def is_plain(name: str) -> bool:
    """Whether a name can be that of a file or folder as it is."""
    is_short = 0 < len(name.encode()) <= _LONGEST_NAME
    return is_short and not _UNSAFE.search(name) and not _RESERVED.fullmatch(name)


def safe_paths(
    texts: Iterable[str], *, nested: bool, is_reserved: Callable[[str], bool]
) -> dict[str, str]:
    """Returns a relative path for each text: the text itself where it can be.

    No two paths are equal, even where case and accents are ignored, and none lies inside another. A
    text that is unsafe, reserved by the format, or taken by an earlier one becomes one name, made
    of its start and a hash. Slashes make folders only if `nested` is true.
    """
    paths: dict[str, str] = {}
    taken: set[str] = set()
    folders: dict[str, str] = {}

    def claim(text: str, parts: list[str]) -> None:
        path = "/".join(parts)
        above = {fold(p): p for p in ("/".join(parts[:end]) for end in range(1, len(parts)))}
        is_free = fold(path) not in taken and fold(path) not in folders
        if is_free and all(k not in taken and folders.get(k, p) == p for k, p in above.items()):
            paths[text] = path
            taken.add(fold(path))
            folders.update(above)

    texts = list(dict.fromkeys(texts))
    for text in texts:
        parts = text.split("/") if nested else [text]
        is_safe = all(is_plain(part) and not is_reserved(fold(part)) for part in parts)
        if is_safe and len(text.encode()) <= _LONGEST_PATH:
            claim(text, parts)
    for text in texts:
        digest = text
        while text not in paths:
            digest = hashlib.sha256(digest.encode()).hexdigest()
            start = re.sub(r"[^\w-]", "_", text[:_KEPT_CHARACTERS])
            claim(text, [f"{start}-{digest[:8]}"])
    return paths
