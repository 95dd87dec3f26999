"""Trajectories as the text files that the field's toolkits write and read."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.box import Box
from edgetrack.core.output_paths import stage_output
from edgetrack.replay.datasets.labels import read_boxes, read_values
from edgetrack.replay.datasets.vot import read_vot_binary
from edgetrack.replay.sequence import AnnotatedSequence, Boxes
from edgetrack.replay.trajectory import Trajectory

SIDECAR_COLUMNS = ("time", "confidence", "lost", "uncertain")
# The original OTB toolkit and PyTracking skip these sequences' first frames.
OTB_SKIPPED_FRAME_COUNTS = {"Tiger1": 5}


def list_output_files(directory: Path, sequence: AnnotatedSequence) -> dict[str, Path]:
    """By column."""
    path = directory / f"{sequence.name}.txt"
    if path.name.startswith("GOT-10k"):  # the layout of its evaluation server
        path = directory / sequence.name / f"{path.stem}_001.txt"
    return {"box": path} | {name: _list_sidecar_paths(path, name)[0] for name in SIDECAR_COLUMNS}


def list_input_files(directory: Path, sequence: AnnotatedSequence) -> Iterator[Path]:
    """Every path that `read_trajectory` may read."""
    for path in filter(Path.is_file, _list_result_paths(directory, sequence)):
        yield path
        for name in SIDECAR_COLUMNS:
            yield from _list_sidecar_paths(path, name)


def write_trajectory(directory: Path, sequence: AnnotatedSequence, trajectory: Trajectory) -> None:
    """A box for every frame, in the dataset's origin; the other columns go in sidecar files."""
    offset = np.array([sequence.origin, sequence.origin, 0, 0])
    columns: dict[str, np.ndarray] = {
        "box": trajectory.forward_fill_boxes() + offset,
        "time": np.nan_to_num(trajectory.seconds),
        "confidence": trajectory.confidence,
        "lost": ~trajectory.has_box,
        "uncertain": trajectory.is_uncertain,
    }
    with ExitStack() as stack:  # the files belong together, so none is replaced before all are done
        for name, path in list_output_files(directory, sequence).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            padding = np.full((_count_leading_frames(sequence), *columns[name].shape[1:]), np.nan)
            rows = np.concatenate([padding, columns[name]])
            np.savetxt(stack.enter_context(stage_output(path)), rows, fmt="%.9g", delimiter=",")


def read_trajectory(directory: Path, sequence: AnnotatedSequence) -> Trajectory:
    """Any tracker's results. A row without a box counts as a reported loss."""
    path, boxes = _read_result_boxes(directory, sequence)
    row_count, leading_count = len(boxes), _count_leading_frames(sequence)
    if row_count == len(sequence) and leading_count == OTB_SKIPPED_FRAME_COUNTS.get(sequence.name):
        leading_count = 0
    if sequence.has_ground_truth and row_count != leading_count + len(sequence):
        raise ValueError(f"{path} has {row_count} rows for {leading_count + len(sequence)} frames")

    def read_column(column: str) -> NDArray[np.float64]:
        file = next(filter(Path.is_file, _list_sidecar_paths(path, column)), None)
        values = read_values(file) if file else np.full(row_count, np.nan)
        if len(values) not in (row_count, row_count - 1):  # VOT leaves the first line blank
            raise ValueError(f"{file} has {len(values)} numbers for {row_count} frames")
        return np.append([1.0] * (row_count - len(values)), values)[leading_count:]

    boxes = boxes[leading_count:]
    boxes[read_column("lost") == 1] = np.nan
    boxes[0] = sequence.ground_truth[0]
    seconds = read_column("time")
    seconds[seconds <= 0] = np.nan
    bounds = Box(-sequence.origin, -sequence.origin, *sequence.frame_loader.read_size())
    return Trajectory(
        boxes, read_column("confidence"), read_column("uncertain") == 1, seconds, bounds
    )


def align_to_results(sequence: AnnotatedSequence, directory: Path) -> AnnotatedSequence:
    """The sequence without the first frames that the results in `directory` skip, if they do."""
    if skipped_count := OTB_SKIPPED_FRAME_COUNTS.get(sequence.name):
        with suppress(OSError, ValueError):  # read_trajectory reports it
            if len(_read_result_boxes(directory, sequence)[1]) == len(sequence) - skipped_count:
                return sequence.slice_frames(slice(skipped_count, None))
    return sequence


def _read_result_boxes(directory: Path, sequence: AnnotatedSequence) -> tuple[Path, Boxes]:
    path = next(filter(Path.is_file, _list_result_paths(directory, sequence)), None)
    if path is None:
        name = sequence.name
        raise FileNotFoundError(f"{directory} has neither {name}.txt nor {name}/{name}_001.txt")
    binary = path.suffix == ".bin"
    return path, read_vot_binary(path) if binary else read_boxes(path, origin=sequence.origin)


def _count_leading_frames(sequence: AnnotatedSequence) -> int:
    """The frames before the target is first visible, which a result file still has rows for."""
    return sequence.frame_indices.start if sequence.frame_indices.step > 0 else 0


def _list_sidecar_paths(path: Path, column: str) -> list[Path]:
    """In the layouts of the got10k toolkit, which is the one written, VOT and PyTracking."""
    if path.stem == f"{path.parent.name}_001":
        got10k = path.with_name(f"{path.parent.name}_{column}.txt")
    else:
        got10k = path.parent / {"time": "times"}.get(column, column) / f"{path.stem}_{column}.txt"
    return [got10k, *(path.with_name(f"{path.stem}_{column}{end}") for end in (".value", ".txt"))]


def _list_result_paths(directory: Path, sequence: AnnotatedSequence) -> Iterator[Path]:
    names = [sequence.name]
    annotation_path = sequence.frame_loader.annotation_path
    if annotation_path and (number := re.search(r"\.\d+$", annotation_path.stem)):
        names.append(sequence.name + number[0])  # Human4's only target is its second
    # Toolkits disagree on the name of a directory's second target: Jogging.2, -2 or _2.
    for name, separator in product(names, ".-_"):
        spelling = re.sub(r"\.(?=\d+$)", separator, name)
        for pattern in ("{0}.txt", "{0}/{1}_001.txt", "{0}/{1}_001.bin", "uav_{0}.txt"):
            yield directory / pattern.format(spelling, Path(spelling).name)
