"""Writes schemas/ from the code that defines the format. Run it after changing either."""

import json
from pathlib import Path

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from maskrecords.records import keys
from maskrecords.records.manifest import Manifest
from maskrecords.records.receipts import Format1Receipt

FOLDER = Path(__file__).parents[1] / "schemas"

_TYPES = {"bytes": schema_pb2.BYTES, "int64": schema_pb2.INT, "float": schema_pb2.FLOAT}


def record_schema() -> schema_pb2.Schema:
    schema = schema_pb2.Schema()
    for key in (*keys.FEATURES, *keys.OPTIONAL_FEATURES):
        feature = schema.feature.add(name=key.name, type=_TYPES[key.kind])
        feature.presence.min_fraction = int(key in keys.FEATURES)
        if key in keys.OPTIONAL_FEATURES:
            feature.value_count.max = 1
        elif isinstance(key.length, int):
            feature.shape.dim.add(size=key.length)
        else:
            feature.value_count.min = int(key.length == "channels")
    return schema


def schema_files() -> dict[str, str]:
    return {
        "record.pbtxt": text_format.MessageToString(record_schema()),
        "manifest.schema.json": json.dumps(Manifest.model_json_schema(), indent=2) + "\n",
        "receipt.schema.json": json.dumps(Format1Receipt.model_json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in schema_files().items():
        (FOLDER / name).write_text(text)
