"""Text for messages, and ways to compare and hash text that give one result on every system."""

import hashlib
import unicodedata
from collections.abc import Iterable


def listed(items: Iterable[object], most: int = 5) -> str:
    """Returns the first few items, for a message."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def fold(name: str) -> str:
    """Returns a form of a name that ignores its case and how its accents are encoded."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def stable_fraction(text: str, purpose: str) -> float:
    """Maps text evenly to [0, 1), the same everywhere, and independently for each purpose."""
    digest = hashlib.sha256(f"{purpose}:{text}".encode()).digest()
    return (int.from_bytes(digest[:8]) >> 11) / 2**53
