"""What a source says of a sample besides its labels. A receipt holds it as a JSON object."""

import json
from collections.abc import Mapping
from typing import Any


def encode(metadata: Mapping[str, Any] | None) -> str | None:
    """Returns equal text for equal metadata, and None for none."""
    return json.dumps(dict(metadata), sort_keys=True, separators=(",", ":")) if metadata else None


def decode(text: str | None) -> dict[str, Any]:
    return json.loads(text) if text else {}
