"""A detector's results for one frame, as the `detections` command and the methods take them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from edgetrack.core.box import Box
from edgetrack.core.validation import (
    convert_numpy_value,
    format_redacted,
    make_number_parser,
    make_optional_parser,
    parse_argument,
    parse_coordinate,
    parse_name,
)
from edgetrack.protocol.limits import MAX_DETECTION_COUNT

parse_score = make_number_parser(0, 1)


class Detection(NamedTuple):
    box: Box
    score: float
    label: str | None


def parse_label(value: Any) -> str:
    """A class index, which some detectors return as a float, becomes its digits."""
    value = convert_numpy_value(value)
    is_index = type(value) is int or (type(value) is float and value.is_integer())
    return parse_name(str(int(value)) if is_index else value)


def parse_detected_box(value: Any) -> Box:
    """Unlike a selected box it may be empty, as a detector's often is after clipping."""
    values = parse_items(value)
    if len(values) != 4:
        raise ValueError(f"expected x, y, w and h, not {len(values)} numbers")
    if min((box := Box(*map(parse_coordinate, values)))[2:]) < 0:
        raise ValueError(f"box {box} has a negative width or height")
    if 0 < box.area < 1 and max(map(abs, box)) <= 1:
        raise ValueError(f"box {box} has fractions of the frame: expected pixels")
    return box


def parse_items(value: Any) -> list[Any]:
    if not isinstance(value := convert_numpy_value(value), Iterable) or isinstance(value, str):
        raise ValueError(f"expected a list, not {format_redacted(value)}")
    if len(items := list(islice(value, MAX_DETECTION_COUNT + 1))) > MAX_DETECTION_COUNT:
        raise ValueError(f"expected at most {MAX_DETECTION_COUNT} items")
    return items


def parse_detections(boxes: Any, scores: Any = None, labels: Any = None) -> list[Detection]:
    """Scores default to 1. A ValueError names the argument and the index."""
    count = len(boxes := parse_argument("boxes", boxes, parse_items))
    columns = []
    for name, values, parse in (
        ("boxes", boxes, parse_detected_box),
        ("scores", [1] * count if scores is None else scores, parse_score),
        ("labels", [None] * count if labels is None else labels, make_optional_parser(parse_label)),
    ):
        if len(items := parse_argument(name, values, parse_items)) != count:
            raise ValueError(f"there are {count} boxes but {len(items)} {name}")
        columns.append(
            [parse_argument(f"{name}[{i}]", item, parse) for i, item in enumerate(items)]
        )
    return list(map(Detection, *columns))
