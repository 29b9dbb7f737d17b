"""What the last version of a data set settled, for the next scan of its source to keep."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any

from maskrecords.sources.masks.meaning import MaskMeaning


@dataclasses.dataclass(frozen=True)
class LastVersion:
    """The defaults stand for a first build.

    Attributes:
        decisions: The value that was decided for each option.
        meaning: What mask values meant.
        class_rows: The fields of each row of the class table that it was built with.
        keys: The keys of its samples.
        negatives: The keys of the samples that were known to show no object.
        knows_negatives: Format 1 took every image without labels for one without objects.
        image_of: Returns the path of the image that one of `keys` was made from, if it can.
        trusts_meaning: Format 1 may have decided `meaning` from masks that it misread.
        kept_options: The options that were kept from it. Their relative paths lie in the source.
    """

    decisions: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    meaning: MaskMeaning | None = None
    class_rows: Collection[Collection[Any]] = ()
    keys: Collection[str] = ()
    negatives: Collection[str] = ()
    image_of: Callable[[str], str | None] = lambda key: None
    knows_negatives: bool = True
    trusts_meaning: bool = True
    kept_options: Collection[str] = ()
