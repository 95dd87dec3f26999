"""CVAT's XML exports, for video and for images."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from edgetrack.core.box import Box
from edgetrack.replay.datasets.annotations import Annotations, Label, Region, group_labels
from edgetrack.replay.datasets.image_names import ImageNames
from edgetrack.replay.datasets.text_rows import check_file_size
from edgetrack.replay.trajectory import NO_BOX
from edgetrack.sources.files import natural_sort_key

VIDEO_FRAME_NAME = re.compile(r"frame_\d{6,}(\.\w+)?")  # as CVAT names a video's frames


def read_cvat(path: Path, images: ImageNames | None = None) -> Annotations:
    """Each track is a target; in an export for images, each label name is.

    `images` are the frames, unless those are a video.
    """
    check_file_size(path)
    try:
        root = ElementTree.parse(path).getroot()
        if len(root.findall("meta/project/tasks/task")) > 1:
            raise ValueError("it is a project of several tasks; export one task")
        has_tracks = root.find("track/box") is not None
        labels, indices = (_read_tracks if has_tracks else _read_images)(root, images)
        frame_size = _read_frame_size(root)
    except KeyError as error:
        raise ValueError(f"{path}: an element lacks the attribute {error}") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"{path} is not a valid CVAT export: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return replace(group_labels(labels, indices, path, origin=0), frame_size=frame_size)


def _read_tracks(
    root: ElementTree.Element, images: ImageNames | None
) -> tuple[list[Label], Collection[int]]:
    """The labels, and the indices of the task's frames."""
    labels = [
        Label(_parse_index(box.attrib["frame"]), track.attrib["id"], _parse_box(box))
        for track in root.iterfind("track")
        for box in track.iterfind("box")
    ]
    last_number = max(label.frame_index for label in labels)
    start = _parse_index(root.findtext("meta//start_frame") or "0")
    stop = _parse_index(root.findtext("meta//stop_frame") or str(last_number))
    step = re.search(r"step=([1-9]\d*)", root.findtext("meta//frame_filter") or "")
    numbers = range(start, max(start, stop) + 1, int(step[1]) if step else 1)
    if not images:
        return labels, numbers
    if all(images.find_index(f"frame_{number:06d}") is not None for number in numbers):
        # These images were exported with the labels, and may be only a part of the video.
        labels = [
            label._replace(frame_index=images.get_index(f"frame_{label.frame_index:06d}"))
            for label in labels
        ]
        return labels, [images.get_index(f"frame_{number:06d}") for number in numbers]
    if root.findtext("meta//mode") == "annotation" and images.names != sorted(images.names):
        raise ValueError(
            f"its tracks name no image, and CVAT may have sorted {images.directory} with 10.jpg "
            "before 2.jpg; export it as 'CVAT for images'"
        )
    return labels, numbers


def _read_images(
    root: ElementTree.Element, images: ImageNames | None
) -> tuple[list[Label], Collection[int]]:
    """An image's id is only its position in CVAT's order, where 10.jpg precedes 2.jpg."""
    elements = root.findall("image")
    indices = [_parse_index(element.attrib["id"]) for element in elements]
    names = [element.get("name", "") for element in elements]
    is_from_video = all(VIDEO_FRAME_NAME.fullmatch(name) for name in names)
    if images and all(names):
        if not is_from_video or any(images.find_index(name) is not None for name in names):
            indices = list(map(images.get_index, names))
    elif all(names) and not is_from_video:  # a video that was made of the images
        ranks = dict(zip(sorted(names, key=natural_sort_key), sorted(indices), strict=True))
        indices = [ranks[name] for name in names]
    labels = [
        Label(index, box.attrib["label"], _parse_box(box))
        for index, element in zip(indices, elements, strict=True)
        for box in element.iterfind("box")
    ]
    return labels, {label.frame_index for label in labels}


def _read_frame_size(root: ElementTree.Element) -> tuple[int, int] | None:
    """None unless all frames have one stated size."""
    sizes = {(image.get("width"), image.get("height")) for image in root.iterfind("image")} or {
        (root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height"))
    }
    (width, height), *others = sizes
    return (int(width), int(height)) if width and height and not others else None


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
