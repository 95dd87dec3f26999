"""The file of a saved target. docs/tracker.md gives its layout.

It holds images, not weights, so that any later tracker can train its model from it.
"""

import struct
import zlib
from typing import NamedTuple

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import MIN_BOX_SIZE, Box
from edgetrack.protocol.limits import check_target_size

MAGIC = b"edgetrack target"
VERSION = 1
IMAGE_SHAPE = (128, 128, 3)

_HEADER = struct.Struct("<16sH3H4f")  # magic, version, template count, frame size, last box
_TEMPLATE = np.dtype([("box", "<f4", 4), ("source", "<f4", 4), ("image", "u1", IMAGE_SHAPE)])
_CHECKSUM = struct.Struct("<I")


class Template(NamedTuple):
    image: Image  # BGR: the target and its surroundings, resampled to a square
    box: Box  # the target in that image
    source: Box  # the target in the camera's frame


class SavedTarget(NamedTuple):
    size: tuple[int, int]  # of the camera's frame
    last: Box  # the target's last known box
    templates: list[Template]  # oldest first

    def to_bytes(self) -> bytes:
        templates = np.array(
            [(template.box, template.source, template.image) for template in self.templates],
            _TEMPLATE,
        )
        body = (
            _HEADER.pack(MAGIC, VERSION, len(templates), *self.size, *self.last)
            + templates.tobytes()
        )
        return body + _CHECKSUM.pack(zlib.crc32(body))

    @classmethod
    def from_bytes(cls, data: bytes) -> "SavedTarget":
        """Raises ValueError if `data` is not a complete, valid saved target."""
        if not data or not MAGIC.startswith(data[: len(MAGIC)]):
            raise ValueError(
                f"not a saved edgetrack target: its {len(data)} bytes "
                f"do not start with {MAGIC.decode()!r}"
            )
        _require_size(data, _HEADER.size)
        _, version, template_count, width, height, *last = _HEADER.unpack_from(data)
        if version > VERSION:
            raise ValueError(
                f"the target was saved by a newer edgetrack, in format {version}; "
                f"this one reads up to format {VERSION}"
            )
        check_target_size(data)
        end = _HEADER.size + template_count * _TEMPLATE.itemsize
        expected_size = end + _CHECKSUM.size
        _require_size(data, expected_size)
        if len(data) > expected_size:
            raise ValueError(
                f"the saved target is damaged: it has {len(data)} bytes, not {expected_size}"
            )
        [stored], computed = _CHECKSUM.unpack_from(data, end), zlib.crc32(data[:end])
        if stored != computed:
            raise ValueError(
                f"the saved target is damaged: its checksum is {stored:08x}, "
                f"but its content gives {computed:08x}"
            )
        if not template_count or min(width, height) < 2:
            raise ValueError(
                f"the saved target is damaged: it has {template_count} images and a frame size of "
                f"{width}x{height}, but needs at least 1 and 2x2"
            )
        templates = [
            Template(row["image"], Box(*row["box"].tolist()), Box(*row["source"].tolist()))
            for row in np.frombuffer(data, _TEMPLATE, template_count, _HEADER.size)
        ]
        boxes = [
            Box(*last),
            *(box for template in templates for box in (template.box, template.source)),
        ]
        for box in boxes:
            _validate_box(box)
        return cls((width, height), boxes[0], templates)


def _require_size(data: bytes, min_size: int) -> None:
    if len(data) < min_size:
        raise ValueError(
            f"the saved target is truncated: it has {len(data)} bytes of at least {min_size}"
        )


def _validate_box(box: Box) -> None:
    if not all(abs(number) < 1 << 16 for number in box) or min(box.w, box.h) < MIN_BOX_SIZE:
        raise ValueError(f"the saved target is damaged: box {box} is out of range")
