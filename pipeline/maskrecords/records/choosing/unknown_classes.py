"""The classes that a part of a merged data set never labelled, and so may show anywhere."""

from collections.abc import Collection

import pyarrow.compute as pc

from maskrecords.records.index import Index
from maskrecords.records.manifest import Manifest
from maskrecords.text import listed


def labelled_classes(manifest: Manifest, key: str) -> Collection[str]:
    """Returns the classes that the sample of a key would have an instance of, if it showed one."""
    own = (part.classes for part in manifest.parts if key.startswith(part.prefix))
    return next(own, manifest.class_names[1:])


def describe_unknown_classes(manifest: Manifest, index: Index) -> str | None:
    """Says which parts with labelled samples in an index lack which classes, if any do."""
    names = manifest.class_names[1:]
    lacking = {p.prefix: [name for name in names if name not in p.classes] for p in manifest.parts}
    if not (prefixes := [prefix for prefix in lacking if lacking[prefix]]):
        return None
    present = set()
    for _, table in index.parts("key", "is_unknown"):
        keys = table["key"].filter(pc.invert(table["is_unknown"]))
        present |= {prefix for prefix in prefixes if pc.any(pc.starts_with(keys, prefix)).as_py()}
    clauses = (
        f"the part {prefix.rstrip('/')!r} does not label {listed(map(repr, lacking[prefix]), 3)}"
        for prefix in sorted(present)
    )
    return "; ".join(clauses) or None
