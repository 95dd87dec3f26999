"""The recording format: a directory of numbered segments, each a sequence of checksummed entries.

An entry is a JSON object and a binary part. A segment starts with a header entry; frames and
commands follow in the order of their processing. docs/protocol.md lists the keys.
"""

import logging
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from edgetrack.multitarget.config import TrackingConfig
from edgetrack.protocol.commands import UpdateCommand
from edgetrack.protocol.messages import TargetState

log = logging.getLogger(__name__)

FORMAT_VERSION = 2  # adds detections and labels to version 1
MAGIC = b"edgetrack recording\n"
SUFFIX = ".edgerec"
ENTRY_HEADER = struct.Struct("<III")  # the lengths of the JSON and the binary part; their CRC-32


class HeaderEntry(Struct):
    camera: str
    run: str
    lossless: bool
    config: TrackingConfig = field(name="rules")
    version: int = FORMAT_VERSION


class FrameEntry(Struct):
    number: int
    next_id: int
    frame: int
    captured_ns: int
    time: float
    targets: tuple[TargetState, ...]


class CommandEntry(Struct):
    number: int
    next_id: int
    request: UpdateCommand


Entry = HeaderEntry | FrameEntry | CommandEntry


def list_segments(directory: Path) -> list[Path]:
    """Return the segments, oldest first."""
    return sorted(directory.glob("[0-9]" * 8 + SUFFIX))


def pack_entry(entry: Entry, data: bytes = b"") -> bytes:
    text = msgspec.json.encode(entry)
    checksum = zlib.crc32(data, zlib.crc32(text))
    return b"".join([ENTRY_HEADER.pack(len(text), len(data), checksum), text, data])


def read_entries(segment: Path) -> Iterator[tuple[Entry, bytes]]:
    """Stop at the first damaged entry: a full disk or a power failure can truncate a segment."""
    size = segment.stat().st_size
    with segment.open("rb") as file:
        if not MAGIC.startswith(file.read(len(MAGIC)).rstrip(b"\0")):
            raise ValueError(f"{segment} is not an edgetrack recording")
        end = file.tell()  # of the last valid entry
        while len(header := file.read(ENTRY_HEADER.size)) == ENTRY_HEADER.size:
            text_length, data_length, checksum = ENTRY_HEADER.unpack(header)
            if not text_length or file.tell() + text_length + data_length > size:
                break
            text, data = file.read(text_length), file.read(data_length)
            if zlib.crc32(data, zlib.crc32(text)) != checksum:
                break
            end = file.tell()
            yield _decode_entry(text, segment), data
    if end < size:
        log.warning("%s is cut off or damaged: skipping its last %d bytes", segment, size - end)


def _decode_entry(text: bytes, segment: Path) -> Entry:
    try:
        fields = msgspec.json.decode(text, type=dict)
        if fields.get("version", FORMAT_VERSION) not in (1, FORMAT_VERSION):
            raise ValueError(f"{segment} is from a newer edgetrack: upgrade to play it")
        if "version" in fields:
            config = TrackingConfig(**fields["rules"])
            return msgspec.convert(fields | {"rules": config}, HeaderEntry)
        if "request" in fields:
            return msgspec.convert(fields, CommandEntry)
        return msgspec.convert(fields, FrameEntry)
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{segment} contains an invalid entry: {error}") from None
