"""Reads and writes `tf.train.Example` without TensorFlow, which takes seconds to import."""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from maskrecords.records.keys import Feature

_Field = descriptor_pb2.FieldDescriptorProto


def _example_class() -> Any:
    """Declares TensorFlow's messages in a separate pool, so that the two never clash."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    feature = file.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    lists = {"bytes": _Field.TYPE_BYTES, "float": _Field.TYPE_FLOAT, "int64": _Field.TYPE_INT64}
    for number, (kind, value_type) in enumerate(lists.items(), 1):
        values = file.message_type.add(name=f"{kind.title()}List")
        values.field.add(name="value", number=1, type=value_type, label=_Field.LABEL_REPEATED)
        feature.field.add(name=f"{kind}_list", number=number, type_name=values.name, oneof_index=0)

    features = file.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type=_Field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name="Feature")
    features.field.add(name="feature", number=1, type_name=entry.name, label=_Field.LABEL_REPEATED)
    example = file.message_type.add(name="Example")
    example.field.add(name="features", number=1, type_name="Features")

    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


_Example = _example_class()


def serialize(values: Mapping[Feature, Sequence[Any]]) -> bytes:
    """Returns an Example; equal values give equal bytes."""
    return _serialize_into(_Example(), values)


def _serialize_into(example: Any, values: Mapping[Feature, Sequence[Any]]) -> bytes:
    features = example.features.feature
    for feature, value in values.items():
        getattr(features[feature.name], f"{feature.kind}_list").value.extend(value)
    return example.SerializeToString(deterministic=True)


class Parsed:
    """A serialized Example, indexed by `Feature`."""

    def __init__(self, record: bytes) -> None:
        self._example = _Example.FromString(record)
        self._features = self._example.features.feature

    def __getitem__(self, feature: Feature) -> Any:
        """Returns the value of a feature of length 1, and a list for any other."""
        values = getattr(self._features[feature.name], f"{feature.kind}_list").value
        return values[0] if feature.length == 1 else values[:]

    def text(self, feature: Feature) -> str | None:
        """Returns the value of an optional feature, if the record has it."""
        return self[feature].decode() if feature.name in self._features else None

    def serialize_with(self, values: Mapping[Feature, Sequence[Any]]) -> bytes:
        """Replaces some features, and returns the bytes that `serialize` gives for all."""
        for feature in values:
            del self._features[feature.name]
        return _serialize_into(self._example, values)
