"""What the values in a data set's mask files mean."""

from typing import Literal

import pydantic


class MaskMeaning(pydantic.BaseModel, frozen=True):
    """Decided once for a whole data set, and pinned in its manifest."""

    values: Literal["binary", "instances", "classes"] = "binary"
