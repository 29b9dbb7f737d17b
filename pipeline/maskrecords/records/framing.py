"""The TFRecord container: each record between its length and two CRC-32C checksums."""

import struct

import google_crc32c

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(record: bytes) -> bytes:
    length = _LENGTH.pack(len(record))
    return b"".join([length, _checksum(length), record, _checksum(record)])


def unframe(framed: bytes) -> bytes | None:
    """Returns the record, or None if it is damaged."""
    record = framed[12:-4]
    length = _LENGTH.pack(len(record))
    is_whole = framed[:12] == length + _checksum(length) and framed[-4:] == _checksum(record)
    return record if is_whole else None
