"""Label files with a header, which must resolve to exactly one box."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgetrack.replay.datasets.annotations import (
    Annotations,
    Label,
    Region,
    group_labels,
    stack_regions,
)
from edgetrack.replay.datasets.image_names import ImageNames
from edgetrack.replay.datasets.text_rows import (
    MISSING_VALUES,
    DecimalSeparatorCheck,
    locate_errors,
    parse_coordinates,
    parse_number,
)
from edgetrack.replay.datasets.vot import bound_polygon
from edgetrack.replay.trajectory import NO_BOX
from edgetrack.sources.files import natural_sort_key

ALIASES = {
    "frame": "frame frames index frameid frameno framenumber frameindex frameidx framenum",
    "id": "id trackid objectid targetid",
    "filename": "filename file image imagename",
    "x": "x l left x0 x1 xmin xtl",
    "y": "y t top y0 y1 ymin ytl",
    "w": "w width breite",
    "h": "h height höhe",
    "right": "r right x2 xmax xbr",
    "bottom": "b bottom y2 ymax ybr",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
}
ROLES = {alias: role for role, aliases in ALIASES.items() for alias in aliases.split()}
FORMS: list[tuple[str, ...]] = [
    ("x", "y", "w", "h"),
    ("x", "y", "right", "bottom"),
    ("cx", "cy", "w", "h"),
]
SIZE_FORM, CORNER_FORM, CENTER_FORM = FORMS
POLYGON_NAMES = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
HEADER_ADVICE = "name them x,y,w,h or x1,y1,x2,y2 or cx,cy,w,h"

Row = tuple[int, list[str]]  # the line number and the cells


class Header(NamedTuple):
    columns: dict[str, int]  # each role's column index
    forms: list[tuple[str, ...]]  # the sets of roles that give a box
    column_count: int


def normalize_names(cells: list[str]) -> list[str]:
    return [re.sub(r"\(.*|\bpx$|^b?box|^bb|[\W_]", "", cell) for cell in cells]


def parse_header(cells: list[str]) -> Header | None:
    """None if the columns give no box. ValueError if they name one coordinate twice."""
    names = normalize_names(cells)
    if set(POLYGON_NAMES) <= set(names):
        columns = {name: names.index(name) for name in POLYGON_NAMES}
        keys = {ROLES[n]: i for i, n in enumerate(names) if ROLES.get(n) in ("frame", "id")}
        return Header(columns | keys, [tuple(POLYGON_NAMES)], len(cells))
    columns = {}
    for index, name in enumerate(names):
        is_time = name == "t" and "l" not in names
        is_row_number = name == "index" and len([n for n in names if ROLES.get(n) == "frame"]) > 1
        if (role := ROLES.get(name)) and not (is_time or is_row_number):
            if role in columns:
                raise ValueError(
                    f"the columns {cells[columns[role]]} and {cells[index]} could both be "
                    f"{role}; {HEADER_ADVICE}, once"
                )
            columns[role] = index
    forms = [form for form in FORMS if set(form) <= columns.keys()]
    return Header(columns, forms, len(cells)) if forms else None


def read_named_rows(
    header: Header, rows: list[Row], path: Path, inclusive: bool, images: ImageNames | None
) -> Annotations:
    """Empty cells mark absence. `inclusive` corners are the last pixels inside the box."""
    forms = header.forms
    if "filename" in header.columns and CORNER_FORM in forms:
        forms = [CORNER_FORM]  # beside a file name, width and height are the image's
    separator_check, records, regions = DecimalSeparatorCheck(), [], []
    for line_number, cells in rows:
        with locate_errors(path, line_number):
            if len(cells) > header.column_count:
                raise ValueError(f"{len(cells)} cells are under {header.column_count} columns")
            separator_check.record_cells(cells, line_number)
            is_missing = len(cells) == 1 and cells[0] in MISSING_VALUES
            padded = ([] if is_missing else cells) + [""] * header.column_count
            record = {role: padded[index] for role, index in header.columns.items()}
            region, *alternatives = (_parse_region(record, form, inclusive) for form in forms)
            if not all(np.allclose(region, other, 0, 1, equal_nan=True) for other in alternatives):
                form_names = " and ".join(",".join(form) for form in forms)
                raise ValueError(f"the columns {form_names} give different boxes; remove one set")
            if "frame" in record:
                _check_frame_number(parse_number(record["frame"]))
            records.append(record)
            regions.append(region)
    separator_check.raise_if_ambiguous(path)
    names = [record["filename"] for record in records if "filename" in record]
    # Beside frame numbers, the name may be the clip's.
    if images and names and ("frame" not in header.columns or len(set(names)) > 1):
        indices = []
        for (line_number, _), name in zip(rows, names, strict=True):
            with locate_errors(path, line_number):
                indices.append(images.get_index(name))
        return _group_by_frame(records, indices, regions, path)
    if "frame" in header.columns and records:
        return _group_by_frame(records, _get_frame_indices(records, path), regions, path)
    if names:
        if len(set(names)) < len(names):
            raise ValueError(f"{path} has several boxes for one image; add frame and id columns")
        order = sorted(range(len(names)), key=lambda index: natural_sort_key(names[index]))
        regions = [regions[index] for index in order]
    return Annotations({"": stack_regions(regions, path)})


def _check_frame_number(number: float) -> None:
    if not (number >= 0 and number.is_integer()):
        raise ValueError(f"frame {number:g} is not a frame number")


def _parse_region(record: dict[str, str], form: tuple[str, ...], inclusive: bool) -> Region:
    if not any(record[role] for role in form):
        return NO_BOX
    numbers = parse_coordinates(record[role] for role in form)
    if len(numbers) > 4:
        return bound_polygon(numbers)
    x, y, third, fourth = numbers
    if form == CORNER_FORM:
        return x, y, third - x + inclusive, fourth - y + inclusive
    if form == CENTER_FORM:
        return x - third / 2, y - fourth / 2, third, fourth
    return x, y, third, fourth


def _get_frame_indices(records: list[dict[str, str]], path: Path) -> list[int]:
    numbers = [int(parse_number(record["frame"])) for record in records]
    if (first := min(numbers)) > 1:
        raise ValueError(
            f"{path} starts at frame {first}, so it could count from 0 or from 1; "
            "add a row for the video's first frame, with empty cells if the target is absent"
        )
    return [number - first for number in numbers]


def _group_by_frame(
    records: list[dict[str, str]], indices: list[int], regions: list[Region], path: Path
) -> Annotations:
    targets = [re.sub(r"[.,]0+$", "", record.get("id", "")) for record in records]
    if len(set(targets)) == len(targets):  # the id numbers the rows, not the targets
        targets = [""] * len(targets) if len(set(indices)) == len(indices) else targets
    return group_labels(map(Label, indices, targets, regions), set(indices), path)
