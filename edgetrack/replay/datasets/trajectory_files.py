"""Tells a tracker's output from labels, which may have the same name and columns."""

import csv
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from edgetrack.replay.datasets.text_rows import read_lines, split_cells

INSPECTED_LINE_COUNT = 100
MOT_RESULT_ROW = re.compile(r"\d+,\d+,(-?\d+\.\d\d,){4}\d\.\d{1,4},-1,-1,-1\s*")  # as written
FRACTION = re.compile(r"0[.,]\d*[1-9]\d*")


def is_trajectory_file(path: Path) -> bool:
    """Whether it has a tracker's states or confidences, also after a spreadsheet has saved it."""
    with suppress(OSError, ValueError, csv.Error):  # reading it as labels will report that
        for _, text in islice(read_lines(path), INSPECTED_LINE_COUNT):
            cells = split_cells(text)
            is_header = "confidence" in cells and ("state" in cells or "time" in cells)
            # In MOTChallenge's labels, the seventh column is a flag.
            has_confidence = cells[7:] == ["-1"] * 3 and FRACTION.fullmatch(cells[6])
            if is_header or has_confidence or MOT_RESULT_ROW.fullmatch(text):
                return True
    return False
