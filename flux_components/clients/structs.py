"""Reads the result of an invoke. The protobuf library recurses in C, and a deep object would crash this process."""

import struct
from collections.abc import Iterator
from typing import Any

from flux_components.bounded_yaml import DEPTH_LIMIT

# Field numbers, of `google.protobuf.Value` and of `pulumirpc.InvokeResponse`.
_NUMBER, _TEXT, _BOOLEAN, _STRUCT, _LIST = range(2, 7)
_RETURN = 1
_VARINT, _EIGHT_BYTES = 0, 1
_EMPTY = memoryview(b"")


class TooDeepError(Exception):
    pass


def returned_by(response: bytes) -> dict[str, Any]:
    # The objects lie two levels down, in a list.
    return _struct(dict(_fields(memoryview(response))).get(_RETURN, _EMPTY), -1)


def _struct(message: memoryview, depth: int) -> dict[str, Any]:
    entries = (dict(_fields(entry)) for _, entry in _fields(message))
    return dict(sorted((str(entry.get(1, _EMPTY), "utf-8"), _value(entry[2], depth + 1)) for entry in entries))


def _value(message: memoryview, depth: int) -> Any:
    if depth > DEPTH_LIMIT:
        raise TooDeepError
    [(kind, content)] = _fields(message)
    if kind == _TEXT:
        return str(content, "utf-8")
    if kind == _STRUCT:
        return _struct(content, depth)
    if kind == _LIST:
        return [_value(inner, depth + 1) for _, inner in _fields(content)]
    if kind == _NUMBER:
        [number] = struct.unpack("<d", content)
        return int(number) if number.is_integer() else number
    return bool(content[0]) if kind == _BOOLEAN else None


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """In these messages, a tag, a boolean and a null each take one byte."""
    position = 0
    while position < len(message):
        number, encoding = divmod(message[position], 8)
        position += 1
        if encoding in (_VARINT, _EIGHT_BYTES):
            size = 8 if encoding == _EIGHT_BYTES else 1
        else:
            size = shift = 0
            while message[position] & 0x80:
                size, shift, position = size | (message[position] & 0x7F) << shift, shift + 7, position + 1
            size, position = size | message[position] << shift, position + 1
        yield number, message[position : position + size]
        position += size
