"""From the paths that a user gives to sequences, with each benchmark's conventions applied."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from edgetrack.core.box import Box
from edgetrack.replay.datasets.annotations import Annotations
from edgetrack.replay.datasets.image_names import ImageNames
from edgetrack.replay.datasets.labels import read_annotations, read_values
from edgetrack.replay.datasets.layouts import DirectoryListing, SequenceFiles, find_sequence_files
from edgetrack.replay.datasets.ranges import UAV123, find_start_frame
from edgetrack.replay.frame_loader import FrameLoader
from edgetrack.replay.jobs import JobError
from edgetrack.replay.sequence import AnnotatedSequence, Boxes, is_labeled
from edgetrack.sources.files import ImageSequenceReader, natural_sort_key, open_frame_reader
from edgetrack.sources.frame_converter import has_same_aspect_ratio
from edgetrack.sources.video_reader import VideoReader

T = TypeVar("T")

# LaSOT's and GOT-10k's files of one flag a frame, and whether a flag that is set means absence.
ABSENCE_FILES = {
    "full_occlusion.txt": True,
    "out_of_view.txt": True,
    "absence.label": True,
    "cover.label": False,
}


def find_sequences(
    paths: Iterable[str | Path],
    *,
    labels: Path | None = None,
    box: Box | None = None,
    origin: int | None = None,
    on_failure: Callable[[JobError], None] | None = None,
) -> list[AnnotatedSequence]:
    """Every sequence at or under the paths. A bad one raises ValueError or goes to `on_failure`.

    `labels` or `box` replaces the labels of a single clip; `origin` overrides the layout's.
    """

    def load_clip(files: SequenceFiles) -> list[AnnotatedSequence]:
        if not box:
            return _load_sequences(files, origin)
        loader = FrameLoader(files.frames_path)
        return [AnnotatedSequence.from_annotations(files.name, loader, np.array([box]))]

    clips = load_clips(paths, load_clip, labels, on_failure, is_single_clip=bool(box))
    return [sequence for sequences in clips for sequence in sequences]


def load_clips(
    paths: Iterable[str | Path],
    load_clip: Callable[[SequenceFiles], T],
    labels: Path | None = None,
    on_failure: Callable[[JobError], None] | None = None,
    is_single_clip: bool = False,
) -> list[T]:
    """Call `load_clip` for each clip at or under `paths`. See `find_sequences`."""

    def report_error(name: str, error: Exception) -> None:
        if on_failure is None:
            raise error
        on_failure(JobError(name, str(error)))

    found: list[SequenceFiles] = []
    for path in paths:
        try:
            found += find_sequence_files(Path(os.path.abspath(path)))  # noqa: PTH100 - links keep their names
        except (ValueError, OSError) as error:
            report_error(str(path), error)
    if labels or is_single_clip:
        found = list(
            {
                item.frames_path: SequenceFiles(
                    item.name, item.frames_path, labels and labels.absolute()
                )
                for item in found
            }.values()
        )
        if len(found) > 1:
            raise ValueError(f"--labels and --box take one clip, but there are {len(found)}")
    clips = []
    for files in _disambiguate_names(list(dict.fromkeys(found))):
        try:
            clips.append(load_clip(files))
        except (ValueError, OSError) as error:
            report_error(files.name, error)
    return clips


def _disambiguate_names(found: list[SequenceFiles]) -> list[SequenceFiles]:
    """Prefix equal names with the directories that differ: short/bag and layouts/bag."""
    paths_by_name = defaultdict(list)
    for files in found:
        paths_by_name[files.name].append(files.labels or files.frames_path)
    renamed = []
    for files in found:
        if len(paths_by_name[files.name]) > 1:
            relative_path = (files.labels or files.frames_path).relative_to(
                os.path.commonpath(paths_by_name[files.name])
            )
            directories = [
                part for part in relative_path.parts[:-1] if part != files.name.split(".")[0]
            ]
            files = files._replace(name="/".join([*directories, files.name]))
        renamed.append(files)
    if duplicates := [
        name for name, count in Counter(item.name for item in renamed).items() if count > 1
    ]:
        raise ValueError(f"two sequences are called {duplicates[0]}; replay them one at a time")
    return renamed


def load_annotations(files: SequenceFiles, origin: int | None) -> tuple[FrameLoader, Annotations]:
    """Return the frames, and the boxes in their pixels, counted from 0."""
    if files.error:
        raise ValueError(files.error)
    if files.labels is None:
        note = f" ({files.trajectory.name} is a tracker's output)" if files.trajectory else ""
        raise ValueError(
            f"{files.frames_path} has no labels{note}; give --labels FILE or --box X,Y,W,H"
        )
    stem = files.labels.stem.lower()
    nearby = DirectoryListing(files.labels.parent).children if stem in ("gt", "groundtruth") else {}
    flags = {nearby[name]: means for name, means in ABSENCE_FILES.items() if name in nearby}
    tld = stem == "gt" and "init.txt" in nearby
    got10k = "GOT-10k" in files.labels.absolute().parent.name
    corners = None if stem == "gt" and not tld else tld
    images = ImageNames(files.frames_path) if files.frames_path.is_dir() else None
    annotations = read_annotations(files.labels, corners=corners, images=images)
    scale = _compute_label_scale(files, annotations.frame_size)
    origin = annotations.origin if origin is None else origin
    if origin is None:
        otb, uav123 = stem.startswith("groundtruth_rect"), files.labels.parent.parent.name == "anno"
        origin = int(otb or tld or uav123 or got10k or bool(flags) or stem in UAV123)
    targets = annotations.boxes_by_target
    row_count = len(next(iter(targets.values())))
    if row_count == 1 and (got10k or files.labels.parent.name == "anno"):  # a test split
        loader, flags = FrameLoader(files.frames_path), {}
    else:
        loader = _create_frame_loader(files, row_count, annotations.has_frame_numbers)
    targets = {target: boxes - (origin, origin, 0, 0) for target, boxes in targets.items()}
    for boxes in targets.values():
        boxes[is_labeled(boxes)] *= (*scale, *scale)
        for path, means_absent in flags.items():
            _mark_absent(boxes, path, means_absent)
    return loader, replace(annotations, boxes_by_target=targets, origin=origin)


def _load_sequences(files: SequenceFiles, origin: int | None) -> list[AnnotatedSequence]:
    """One sequence for each target in the label file."""
    loader, annotations = load_annotations(files, origin)
    targets, origin = annotations.boxes_by_target, annotations.origin or 0
    # A target that is never visible is an error only if it is the only one.
    visible = {
        target: boxes for target, boxes in targets.items() if not np.isnan(boxes[:, 0]).all()
    }
    sequences = []
    for target in sorted(visible or targets, key=natural_sort_key):
        # The name becomes part of output paths.
        suffix = "." + re.sub(r"[^\w-]", "_", target) if len(targets) > 1 else ""
        sequences.append(
            AnnotatedSequence.from_annotations(files.name + suffix, loader, targets[target], origin)
        )
    if len({sequence.name for sequence in sequences}) < len(sequences):
        raise ValueError(f"{files.labels} has ids that differ only in punctuation")
    return sequences


def _compute_label_scale(
    files: SequenceFiles, labeled_size: tuple[int, int] | None
) -> tuple[float, float]:
    """For labels that were drawn on a resized copy, or on a video's non-square stored pixels."""
    if labeled_size is None or 0 in labeled_size:
        return 1, 1
    reader = open_frame_reader(files.frames_path)
    height, width = next(iter(reader)).shape[:2]
    is_stored_size = isinstance(reader, VideoReader) and labeled_size == reader.stored_size
    if has_same_aspect_ratio(labeled_size, (width, height)) or (
        is_stored_size and labeled_size[1] == height
    ):
        return width / labeled_size[0], height / labeled_size[1]
    raise ValueError(
        f"{files.labels} was drawn on frames of {labeled_size[0]}x{labeled_size[1]}, "
        f"but those of {files.frames_path} are {width}x{height}"
    )


def _create_frame_loader(files: SequenceFiles, row_count: int, is_open_ended: bool) -> FrameLoader:
    loader = FrameLoader(files.frames_path, files.labels, row_count, is_open_ended=is_open_ended)
    if files.frames_path.is_file():
        return loader
    frame_count = len(ImageSequenceReader.from_directory(files.frames_path))
    if frame_count == row_count:
        return loader
    if is_open_ended and frame_count > row_count:
        return loader
    first = find_start_frame(files.name.rpartition("/")[2], frame_count, row_count)
    if first is None:
        raise loader.make_count_error(frame_count)
    return replace(loader, first=first)


def _mark_absent(boxes: Boxes, path: Path, means_absent: bool) -> None:
    flags = read_values(path) != 0
    if len(flags) != len(boxes):
        raise ValueError(f"{path} has {len(flags)} flags for {len(boxes)} labels")
    boxes[1:][flags[1:] == means_absent] = np.nan  # the first box is the tracker's start
