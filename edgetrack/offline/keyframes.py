"""Where a user says that each target is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.validation import parse_box, parse_name, parse_point
from edgetrack.multitarget.box_proposal import propose_box
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.protocol.messages import Point
from edgetrack.sources.seekable_reader import SeekableReader
from edgetrack.tracking.tracker import Tracker


@dataclass(frozen=True, eq=False)
class Keyframe:
    """Starts or corrects a target. A target's first keyframe also starts a backward pass."""

    id: int
    name: str | None
    frame: int
    source: Box | bytes  # bytes are a saved target, which is searched for


class Selection(NamedTuple):
    name: str | None
    frame: int
    value: Box | Point | Path


def parse_selection(kind: str, text: str) -> Selection:
    """`text` is [NAME=]VALUE[@FRAME], and `kind` is "box", "point" or "load"."""
    if kind == "load" and Path(text).is_file():  # its name may contain = or @
        return Selection(None, 0, Path(text))
    if re.search(r"\w://", text):
        raise ValueError(f"--{kind} does not take a URL")
    match = re.fullmatch(r"(?:(.*)=)?([^@]*)(?:@\s*(\d{1,9})\s*)?", text)
    if not match:
        raise ValueError(f"--{kind}: what follows @ must be a frame number, counted from 0")
    name, value, frame = match.groups()
    parse_value = {"box": parse_box, "point": parse_point}.get(kind, Path)
    try:
        return Selection(
            None if name is None else parse_name(name), int(frame or 0), parse_value(value)
        )
    except ValueError as error:
        raise ValueError(f"--{kind}: {error}") from None


def resolve_box(value: Box | Point, image: Image) -> Box:
    """The box within `image`, or one that is proposed around a point."""
    box = value if isinstance(value, Box) else propose_box(image, value)
    return box.clip_to_frame(image.shape[1], image.shape[0])


def make_keyframes(selections: list[Selection], reader: SeekableReader) -> list[Keyframe]:
    """Validates each selection on its frame, and indexes `reader` up to the last of them."""
    ids = _assign_ids(selections)
    sources = {
        index: Tracker.load(selection.value).to_bytes()
        for index, selection in enumerate(selections)
        if isinstance(selection.value, Path)
    }
    frame_count = max(selection.frame for selection in selections) + 1
    frames = islice(reader.index_frames(), frame_count)
    boxes = {}
    for frame_index, frame in enumerate(show_progress(frames, "reading", frame_count)):
        for index, (_, selected_frame, value) in enumerate(selections):
            if selected_frame == frame_index and not isinstance(value, Path):
                boxes[index] = resolve_box(value, frame.image)
    if len(reader) < frame_count:
        raise ValueError(f"{reader.path} has frames 0 to {len(reader) - 1}, not {frame_count - 1}")
    return [
        Keyframe(id, selection.name, selection.frame, boxes.get(index) or sources[index])
        for index, (id, selection) in enumerate(zip(ids, selections, strict=True))
    ]


def show_progress(frames: Iterable, description: str, total: int | None) -> Iterable:
    return tqdm(frames, description, total, leave=False, unit=" frames", disable=None)


def _assign_ids(selections: list[Selection]) -> list[int]:
    """From 1, in order. Selections with the same name share an id."""
    ids_by_key: dict[str | int, int] = {}
    ids, seen = [], set()
    for index, (name, frame, _) in enumerate(selections):
        ids.append(ids_by_key.setdefault(name or index, len(ids_by_key) + 1))
        if (ids[-1], frame) in seen:
            raise ValueError(f"target {name!r} is given twice for frame {frame}")
        seen.add((ids[-1], frame))
    if len(ids_by_key) > MAX_TARGET_COUNT:
        raise ValueError(
            f"at most {MAX_TARGET_COUNT} targets can be tracked, not {len(ids_by_key)}"
        )
    return ids
