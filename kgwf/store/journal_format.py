"""Encodes and decodes the journal's bytes, without doing any I/O.

A file is a run of frames followed by zeros. A frame is one write of one or more whole commits, and
is on disk before the next begins, so a crash can tear only the last. Its payload is text:

    added removed clear graph      two counts, 0 or 1, and an IRI
    the added lines
    the removed lines
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kgwf.store.backlog import Delta

_MAGIC = b"\xffkgj"  # UTF-8 has no such byte, so no value can pose as a frame
_FIELDS = struct.Struct("<4sQQQI")  # magic, commit before, last commit, length, payload's CRC
_HEADER = _FIELDS.size + 4  # and their own CRC


class Frame(NamedTuple):
    before: int
    last: int
    payload: bytes


def encode(deltas: Iterable[Delta]) -> bytes:
    lines: list[str] = []
    for graph, added, removed, _, clear, lasting, _ in deltas:
        header = f"{len(added) + len(lasting)} {len(removed)} {1 if clear else 0} " + graph
        lines += (header, *added, *lasting, *removed)
    if "\n" in "".join(lines):
        raise ValueError("a triple line or a graph's name holds a line break")
    lines.append("")
    return "\n".join(lines).encode()


def decode(payload: bytes) -> Iterator[Delta]:
    """Yield the deltas of a payload.

    They are marked inexact, since Oxigraph may hold any part of them already.
    """
    lines = payload.decode().split("\n")
    position = 0
    while position < len(lines) - 1:
        added, removed, clear, graph = lines[position].split(" ", 3)
        start = position + 1
        middle = start + int(added)
        position = middle + int(removed)
        yield Delta(graph, lines[start:middle], lines[middle:position], False, clear == "1")


def pack(before: int, last: int, payload: bytes) -> bytes:
    fields = _FIELDS.pack(_MAGIC, before, last, len(payload), zlib.crc32(payload))
    return fields + zlib.crc32(fields).to_bytes(4, "little") + payload


def unpack(data: bytes) -> tuple[list[Frame], int]:
    """Return the intact frames and the offset at which they end.

    Raises ValueError if what follows them is not a torn write.
    """
    frames: list[Frame] = []
    position = 0
    while header := _header(data, position):
        before, last, length, checksum = header
        payload = data[position + _HEADER : position + _HEADER + length]
        if len(payload) < length or zlib.crc32(payload) != checksum:
            # A torn write leaves the file short, or leaves some of the zeros that were there.
            if len(payload) == length and payload[-1:] != b"\0" and bytes(8) not in payload:
                raise ValueError(f"the record at byte {position} fails its checksum")
            break
        frames.append(Frame(before, last, payload))
        position += _HEADER + length
    later = position
    while (later := data.find(_MAGIC, later + 1)) >= 0:
        if _header(data, later):
            raise ValueError(f"the record at byte {position} is unreadable, and others follow it")
    return frames, position


def _header(data: bytes, position: int) -> tuple[int, ...] | None:
    header = data[position : position + _HEADER]
    fields, checksum = header[:-4], int.from_bytes(header[-4:], "little")
    if len(header) < _HEADER or not fields.startswith(_MAGIC) or zlib.crc32(fields) != checksum:
        return None
    return _FIELDS.unpack(fields)[1:]
