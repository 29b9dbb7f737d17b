"""Every feature of a record, with its type and length. The names follow TF Model Garden's."""

from typing import Literal, NamedTuple


class Feature(NamedTuple):
    """A feature of a `tf.train.Example`: its key, the type of its values, and their number."""

    name: str
    kind: Literal["bytes", "int64", "float"]
    length: int | Literal["channels", "instances"] = 1


KEY = Feature("image/key", "bytes")
FILENAME = Feature("image/filename", "bytes")
SOURCE_ID = Feature("image/source_id", "bytes")
LABEL = Feature("image/class/text", "bytes")

ENCODED = Feature("image/encoded", "bytes")
FORMAT = Feature("image/format", "bytes")
ORIENTATION = Feature("image/orientation", "int64")
HEIGHT = Feature("image/height", "int64")
WIDTH = Feature("image/width", "int64")
CHANNELS = Feature("image/channels", "int64")
DEPTH = Feature("image/depth", "int64")

ORIGINAL = Feature("image/geometry/original", "int64", 2)
SCALED = Feature("image/geometry/scaled", "int64", 2)
ORIGIN = Feature("image/geometry/origin", "int64", 2)

MEAN = Feature("image/pixel/mean", "float", "channels")
VARIANCE = Feature("image/pixel/variance", "float", "channels")
NUM_PIXELS = Feature("image/pixel/count", "int64")
NUM_BACKGROUND = Feature("image/pixel/background", "int64")

CLASS = Feature("image/object/class/text", "bytes", "instances")
AREA = Feature("image/object/area", "float", "instances")
YMIN = Feature("image/object/bbox/ymin", "float", "instances")
XMIN = Feature("image/object/bbox/xmin", "float", "instances")
YMAX = Feature("image/object/bbox/ymax", "float", "instances")
XMAX = Feature("image/object/bbox/xmax", "float", "instances")
IS_CROWD = Feature("image/object/is_crowd", "int64", "instances")
IS_REGION = Feature("image/object/is_region", "int64", "instances")
HAS_MASK = Feature("image/object/has_mask", "int64", "instances")
NUM_RUNS = Feature("image/object/num_runs", "int64", "instances")

# Little-endian int32 triples (row, start, stop); RUNS holds one instance after the other.
RUNS = Feature("image/object/runs", "bytes")
IGNORE_RUNS = Feature("image/ignore/runs", "bytes")

FEATURES = tuple(value for value in list(globals().values()) if isinstance(value, Feature))

# A record has these only if its pixels are neither uint8 nor uint16, or have a no-data value.
DTYPE = Feature("image/dtype", "bytes")
NO_DATA = Feature("image/no_data", "bytes")  # As text, since a record's floats have 32 bits.
OPTIONAL_FEATURES = DTYPE, NO_DATA
