"""Label and result files. Every row has exactly one reading, or the file is rejected."""

import math
import re
from dataclasses import replace
from itertools import dropwhile
from operator import not_
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgetrack.replay.datasets import columns
from edgetrack.replay.datasets.annotations import (
    Annotations,
    Label,
    Region,
    group_labels,
    stack_regions,
)
from edgetrack.replay.datasets.cvat import read_cvat
from edgetrack.replay.datasets.image_names import ImageNames
from edgetrack.replay.datasets.text_rows import (
    COMMENT,
    MISSING_VALUES,
    NUMBER,
    DecimalSeparatorCheck,
    find_delimiter,
    locate_errors,
    parse_coordinates,
    parse_number,
    read_lines,
    read_plain_table,
    split_cells,
)
from edgetrack.replay.datasets.vot import bound_mask, bound_polygon
from edgetrack.replay.sequence import Boxes, is_labeled
from edgetrack.replay.trajectory import NO_BOX

MASK = re.compile(r"m-?\d+")
MAX_RECTANGLE_ERROR = 0.15  # the distance between the diagonals' midpoints, over their length
ADD_HEADER = "add a header that names the columns, such as"


def read_annotations(
    path: Path, *, corners: bool | None = False, images: ImageNames | None = None
) -> Annotations:
    """Rectangles, polygons or masks as boxes, in the file's own pixel coordinates.

    `corners` says whether four unnamed numbers are inclusive corners rather than x, y, w, h, and
    is None if the layout does not define that. `images` are the frames, if they are a directory.
    """
    if path.suffix.lower() == ".xml":
        return read_cvat(path, images)
    if corners is False and (table := read_plain_table(path, 4)) is not None:
        return Annotations({"": stack_regions(table, path)})
    header, rows = _read_table(path)
    if header:
        return columns.read_named_rows(header, rows, path, bool(corners), images)
    return _read_unnamed_rows(rows, path, corners)


def read_boxes(path: Path, *, origin: int = 0, corners: bool | None = False) -> Boxes:
    """One target's box in every frame, counted from pixel 0; NaN where it is absent."""
    annotations = read_annotations(path, corners=corners)
    boxes, *others = annotations.boxes_by_target.values()
    if others or not is_labeled(boxes).all():
        raise ValueError(f"{path} must have one target, with a row for every frame")
    return boxes - (origin, origin, 0, 0)


def read_values(path: Path) -> NDArray[np.float64]:
    """All numbers in a file of one number per frame, on one line or many."""
    if (table := read_plain_table(path, 1)) is not None:
        return table[:, 0]
    values: list[float] = []
    for line_number, text in read_lines(path):
        with locate_errors(path, line_number):
            values += [] if COMMENT.match(text) else map(parse_number, split_cells(text))
    return np.array(values)


def _read_table(path: Path) -> tuple[columns.Header | None, list[columns.Row]]:
    header: columns.Header | None = None
    delimiter: str | None = None
    preamble: list[tuple[int, str, list[str]]] = []
    rows: list[columns.Row] = []
    for line_number, text in read_lines(path):
        is_comment = bool(COMMENT.match(text))
        if is_comment and rows:
            continue
        with locate_errors(path, line_number):
            text = re.sub(r"^\s*#\s*(?![,;\t])", "", text) if is_comment else text
            row_delimiter = delimiter if delimiter and text.count(delimiter) >= 3 else None
            if not (cells := split_cells(text, row_delimiter)):
                continue
            if rows or (not is_comment and _is_data(cells, header)):
                rows.append((line_number, cells))
            elif len(cells) >= 4 and _is_name_list(text, cells, is_comment):
                preamble.append((line_number, text, cells))
                if parsed := columns.parse_header(cells):
                    header, delimiter = parsed, find_delimiter(text)
    if preamble and not header:
        with locate_errors(path, preamble[-1][0]):
            raise ValueError(f"these columns are unknown; {columns.HEADER_ADVICE}")
    return header, rows


def _is_data(cells: list[str], header: columns.Header | None) -> bool:
    """A first row with a typing error is data, to be rejected; a title like "Clip 2" is not."""
    count = sum(bool(NUMBER.fullmatch(cell)) or cell in MISSING_VALUES for cell in cells)
    if header:  # a row of units may follow it
        return count == len(cells) or any(map(NUMBER.fullmatch, cells))
    return count == len(cells) or count >= 3 or bool(MASK.fullmatch(cells[0]))


def _is_name_list(text: str, cells: list[str], is_comment: bool) -> bool:
    """Whether a line of at least four words names columns, and is not a title or a comment."""
    known_count = sum(name in columns.ROLES for name in columns.normalize_names(cells))
    if find_delimiter(text):
        return not is_comment or known_count > 0 or not any(" " in cell for cell in cells)
    has_pairs = any("x" in cell and cell.replace("x", "y") in cells for cell in cells)
    is_short = all(len(cell) <= 2 or "_" in cell for cell in cells)
    return 2 * known_count >= len(cells) or has_pairs or is_short


def _read_unnamed_rows(rows: list[columns.Row], path: Path, corners: bool | None) -> Annotations:
    separator_check = DecimalSeparatorCheck()
    numbers_by_line: dict[int, list[float]] = {}
    regions: dict[int, Region] = {}
    for line_number, cells in rows:
        with locate_errors(path, line_number):
            if MASK.fullmatch(cells[0]):
                regions[line_number] = bound_mask([int(cell.lstrip("m")) for cell in cells])
            else:  # a table may start in column B
                numbers_by_line[line_number] = parse_coordinates(dropwhile(not_, cells))
    table = list(numbers_by_line.values())
    is_mot = not regions and _is_mot(table)
    for line_number, cells in rows:
        # What follows a MOTChallenge box is no coordinate, and 1.000 is a usual visibility.
        checked_cells = list(dropwhile(not_, cells))[: 6 if is_mot else None]
        separator_check.record_cells(checked_cells, line_number)
    separator_check.raise_if_ambiguous(path)
    if is_mot:
        return _group_mot_rows(np.array(table), path)
    has_polygons = _are_polygons([numbers for numbers in table if len(numbers) > 4])
    for line_number, numbers in numbers_by_line.items():
        with locate_errors(path, line_number):
            regions[line_number] = _parse_unnamed_region(numbers, bool(corners), has_polygons)
    boxes = stack_regions([regions[line_number] for line_number, _ in rows], path)
    line_number = next((n for n, numbers in numbers_by_line.items() if len(numbers) == 4), 0)
    if corners is None and line_number and not (boxes[:, 2:] <= boxes[:, :2]).any():
        with locate_errors(path, line_number):
            raise ValueError(
                f"these rows could be sizes or corners; {ADD_HEADER} x,y,w,h or x1,y1,x2,y2"
            )
    return Annotations({"": boxes})


def _parse_unnamed_region(numbers: list[float], corners: bool, has_polygons: bool) -> Region:
    if len(numbers) == 1 and (numbers[0] in (0, 1, 2) or math.isnan(numbers[0])):
        return NO_BOX  # VOT's codes for unknown, started and failed
    if len(numbers) == 4:
        x, y, w, h = numbers
        return (x, y, w - x + 1, h - y + 1) if corners else (x, y, w, h)
    if has_polygons and len(numbers) >= 6 and len(numbers) % 2 == 0:
        return bound_polygon(numbers)
    raise ValueError(
        f"{len(numbers)} numbers are not x,y,w,h, a rotated rectangle or a MOTChallenge row; "
        f"{ADD_HEADER} frame,x,y,w,h,score"
    )


def _are_polygons(rows: list[list[float]]) -> bool:
    """Rotated rectangles, or outlines of varying length: other columns would be neither."""
    lengths = {len(numbers) for numbers in rows}
    if lengths != {8}:
        return len(lengths) > 2 and all(length % 2 == 0 for length in lengths)
    points = np.array(rows).reshape(-1, 4, 2)
    a, b, c, d = points[np.isfinite(points).all(axis=(1, 2))].transpose(1, 0, 2)
    errors, diagonals = np.hypot(*(a + c - b - d).T) / 2, np.hypot(*(a - c).T)
    return bool(2 * (errors <= MAX_RECTANGLE_ERROR * diagonals).sum() >= len(errors))


def _is_mot(rows: list[list[float]]) -> bool:
    """frame, id, x, y, w, h and a flag; then class and visibility, or a 3D position."""
    if {len(numbers) for numbers in rows} not in ({9}, {10}):
        return False
    table = np.array(rows)
    frames = np.unique(table[:, 0])
    return bool(
        (table[:, :2] % 1 == 0).all()
        and frames[0] >= 1
        and 2 * len(frames) > frames[-1] - frames[0]
        and (table[:, 4:6] >= 0).all()
        and (abs(table[:, [6, -1]]) <= 1).all()
    )


def _group_mot_rows(rows: NDArray[np.float64], path: Path) -> Annotations:
    frame_indices = range(int(rows[:, 0].max()))
    table = rows[rows[:, 6] != 0]  # the flag for rows that are not to be scored
    if table.shape[1] == 9 and table[:, 8].any():
        table[table[:, 8] == 0, 2:6] = np.nan  # fully occluded
    labels = (Label(int(row[0]) - 1, f"{row[1]:.0f}", tuple(row[2:6])) for row in table.tolist())
    return replace(group_labels(labels, frame_indices, path, origin=1), mot_rows=rows)
