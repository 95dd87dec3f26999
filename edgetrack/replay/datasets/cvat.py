"""CVAT's XML exports, for video and for images."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

from edgetrack.core.box import Box
from edgetrack.replay.datasets.annotations import Annotations, Label, Region, group_labels
from edgetrack.replay.datasets.text_rows import check_file_size
from edgetrack.replay.trajectory import NO_BOX


def read_cvat(path: Path) -> Annotations:
    """Each track is a target; in an export for images, each label name is."""
    check_file_size(path)
    try:
        root = ElementTree.parse(path).getroot()
        labels = [
            Label(_parse_index(box.attrib["frame"]), track.attrib["id"], _parse_box(box))
            for track in root.iterfind("track")
            for box in track.iterfind("box")
        ]
        has_tracks = bool(labels)
        labels = labels or [
            Label(_parse_index(image.attrib["id"]), box.attrib["label"], _parse_box(box))
            for image in root.iterfind("image")
            for box in image.iterfind("box")
        ]
        indices = {label.frame_index for label in labels}
        start = _parse_index(root.findtext("meta/*/start_frame") or "0")
        stop = _parse_index(root.findtext("meta/*/stop_frame") or str(max(indices, default=0)))
        step = re.search(r"step=([1-9]\d*)", root.findtext("meta/*/frame_filter") or "")
    except KeyError as error:
        raise ValueError(f"{path}: an element lacks the attribute {error}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"{path} is not a valid CVAT export: {error}") from None
    task_indices = range(start, max(start, stop) + 1, int(step[1]) if step else 1)
    return group_labels(labels, task_indices if has_tracks else indices, path, origin=0)


def _parse_index(text: str) -> int:
    if (index := int(text)) < 0:
        raise ValueError(f"frame {index} is negative")
    return index


def _parse_box(element: ElementTree.Element) -> Region:
    if element.get("outside") == "1":
        return NO_BOX
    left, top, right, bottom = (float(element.attrib[k]) for k in ("xtl", "ytl", "xbr", "ybr"))
    box = Box(left, top, right - left, bottom - top)
    if not (angle := math.radians(float(element.get("rotation", 0)))):
        return box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    return Box.from_center(*box.center, box.w * cos + box.h * sin, box.w * sin + box.h * cos)
