"""The file of a saved target. docs/tracker.md gives its layout.

It holds images, not weights, so that any later tracker can learn the target from it.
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

_HEADER = struct.Struct("<16sH3H4f")  # magic, version, templates, frame size, last box
_TEMPLATE = np.dtype([("box", "<f4", 4), ("source", "<f4", 4), ("image", "u1", IMAGE_SHAPE)])
_CHECKSUM = struct.Struct("<I")


class Template(NamedTuple):
    image: Image  # BGR: the target and its surroundings, stretched to a square
    box: Box  # the target in that image
    source: Box  # the target in the camera's frame


class SavedTarget(NamedTuple):
    size: tuple[int, int]  # of the camera's frame
    last: Box  # where the target was last seen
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
        """ValueError says why the data are not a whole saved target."""
        if not data or not MAGIC.startswith(data[: len(MAGIC)]):
            raise ValueError("not a saved edgetrack target")
        if len(data) < _HEADER.size:
            raise ValueError("the saved target is truncated")
        _, version, count, width, height, *last = _HEADER.unpack_from(data)
        if version > VERSION:
            raise ValueError(
                f"the target was saved by a newer edgetrack, in format {version}; "
                f"this one reads up to format {VERSION}"
            )
        check_target_size(data)
        end = _HEADER.size + count * _TEMPLATE.itemsize
        if len(data) < end + _CHECKSUM.size:
            raise ValueError("the saved target is truncated")
        if data[end:] != _CHECKSUM.pack(zlib.crc32(data[:end])):
            raise ValueError("the saved target is damaged: its checksum is wrong")
        templates = [
            Template(row["image"], Box(*row["box"].tolist()), Box(*row["source"].tolist()))
            for row in np.frombuffer(data, _TEMPLATE, count, _HEADER.size)
        ]
        boxes = [
            Box(*last),
            *(box for template in templates for box in (template.box, template.source)),
        ]
        if not templates or min(width, height) < 2 or not all(map(_is_plausible, boxes)):
            raise ValueError("the saved target is damaged: it has no image, or an impossible box")
        return cls((width, height), boxes[0], templates)


def _is_plausible(box: Box) -> bool:
    return all(abs(number) < 1 << 16 for number in box) and min(box.w, box.h) >= MIN_BOX_SIZE
