"""A clip with the ground truth of all its objects, under MOTChallenge's rules."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgetrack.core.box import Box
from edgetrack.core.validation import make_number_parser, parse_argument
from edgetrack.replay.datasets.discovery import load_annotations, load_clips
from edgetrack.replay.datasets.layouts import SequenceFiles
from edgetrack.replay.datasets.text_rows import read_lines
from edgetrack.replay.jobs import JobError
from edgetrack.replay.multi_object.tracks import Tracks
from edgetrack.replay.sequence import UNLABELED, AnnotatedSequence, Boxes, is_labeled
from edgetrack.sources.files import ImageSequenceReader, natural_sort_key, open_frame_reader

# MOT16's and MOT17's person on a vehicle, static person, distractor and reflection.
DISTRACTOR_CLASSES = 2, 7, 8, 12
MOT20_DISTRACTOR_CLASS = 6  # a vehicle without a motor
MAX_OBJECT_COUNT = 4096  # MOT20-05 has 1,169


class InitialBox(NamedTuple):
    frame_index: int
    id: int
    box: Box


@dataclass(frozen=True, eq=False)
class MultiObjectClip:
    video: AnnotatedSequence  # without labels, so that a tracker's job can see none
    fps: float
    initial_boxes: tuple[InitialBox, ...]
    ground_truth: Tracks
    scored_indices: list[int]  # of the frames that have labels
    distractors: Tracks  # unscored objects, on which a box is no error
    other_objects: Tracks  # unscored objects, on which it is one


def find_clips(
    paths: Iterable[str | Path],
    *,
    labels: Path | None = None,
    origin: int | None = None,
    fps: float | None = None,
    on_failure: Callable[[JobError], None] | None = None,
) -> list[MultiObjectClip]:
    """As `find_sequences`, but with one result for all the objects of a label file."""
    return load_clips(paths, partial(load_clip, origin=origin, fps=fps), labels, on_failure)


def load_clip(files: SequenceFiles, origin: int | None, fps: float | None) -> MultiObjectClip:
    loader, annotations = load_annotations(files, origin)
    if not loader.length:
        raise ValueError(f"{files.labels} has only a first box")
    names = sorted(annotations.boxes_by_target, key=natural_sort_key)
    if len(names) > MAX_OBJECT_COUNT:
        raise ValueError(f"{files.labels} has {len(names)} objects, over {MAX_OBJECT_COUNT}")
    boxes_by_id = {id: annotations.boxes_by_target[name] for id, name in enumerate(names, 1)}
    if (table := annotations.mot_rows) is None:
        ground_truth = Tracks.from_rows(
            (index, id, *boxes[index], 1)
            for id, boxes in boxes_by_id.items()
            for index in np.flatnonzero(~np.isnan(boxes[:, 0])).tolist()
        )
        distractors = other_objects = Tracks.from_rows([])
    else:  # unlike a single target, an object is also scored while it is fully occluded
        rows = table[:, :7] - (1, 0, annotations.origin or 0, annotations.origin or 0, 0, 0, 0)
        classes = [*DISTRACTOR_CLASSES, *[MOT20_DISTRACTOR_CLASS] * ("MOT20" in files.name)]
        is_scored = rows[:, 6] != 0
        is_distractor = ~is_scored & np.isin(table[:, 7], classes) & (table.shape[1] == 9)
        ground_truth, distractors, other_objects = (
            Tracks.from_rows(rows[mask])
            for mask in (is_scored, is_distractor, ~is_scored & ~is_distractor)
        )
    scored_indices = np.flatnonzero(is_labeled(boxes_by_id[1])).tolist()
    if table is not None and loader.path.is_dir():  # the images after the last row have no object
        scored_indices = list(range(len(ImageSequenceReader.from_directory(loader.path))))
    frame_count = max(loader.length, len(scored_indices))
    size = loader.read_size()
    initial_boxes = (find_initial_box(id, boxes, size) for id, boxes in boxes_by_id.items())
    unlabeled = np.tile(UNLABELED, (frame_count, 1))
    return MultiObjectClip(
        AnnotatedSequence(files.name, loader, unlabeled, range(frame_count)),
        fps or read_frame_rate(files.frames_path),
        tuple(sorted(filter(None, initial_boxes))),
        ground_truth,
        scored_indices,
        distractors,
        other_objects,
    )


def find_initial_box(id: int, boxes: Boxes, size: tuple[int, int]) -> InitialBox | None:
    """Return the first label that shows enough of the object to start a tracker."""
    for index in np.flatnonzero(~np.isnan(boxes[:, 0])).tolist():
        with suppress(ValueError):
            return InitialBox(index, id, Box(*boxes[index].tolist()).clip_to_frame(*size))
    return None


def read_frame_rate(frames_path: Path) -> float:
    """MOTChallenge states it in seqinfo.ini."""
    if frames_path.is_dir() and (path := frames_path.with_name("seqinfo.ini")).is_file():
        for _, text in read_lines(path):
            if match := re.match(r"\s*framerate\s*[=:](.*)", text, re.IGNORECASE):
                return parse_argument(f"{path}: frameRate", match[1], make_number_parser(0.01, 1e6))
    return open_frame_reader(frames_path).fps
