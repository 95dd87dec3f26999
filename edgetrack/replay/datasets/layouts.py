"""Which files make a sequence, in each benchmark's own layout."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgetrack.replay.datasets.trajectory_files import is_trajectory_file
from edgetrack.sources.files import IMAGE_SUFFIXES, natural_sort_key

VIDEO_SUFFIXES = {
    *(".avi", ".flv", ".h264", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
}
LABEL_SUFFIXES = {".csv", ".tsv", ".txt", ".xml"}
LABEL_STEM = re.compile(r"(?:groundtruth(?:_rect)?|gt|labels|annotations)(?:[._](\d+))?")
IMAGE_DIRECTORIES = ("color", "img", "img1", "imgs", "images", "frames")
FRAME_TREES = ("data_seq", "frames")  # UAV123's and TrackingNet's, each beside an "anno" tree


class SequenceFiles(NamedTuple):
    name: str
    frames_path: Path
    labels: Path | None
    error: str | None = None
    trajectory: Path | None = None  # a file in the place of the labels, which is not labels


class DirectoryListing:
    """A directory's content by role, ignoring case."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_images = False
        others = []
        for child in path.iterdir():
            if child.name.startswith((".", "__MACOSX")):
                continue
            if child.suffix.lower() in IMAGE_SUFFIXES:
                self.has_images |= child.stem[-1].isdigit()
            else:
                others.append(child)
        others.sort(key=lambda child: natural_sort_key(child.name))
        self.children = {child.name.lower(): child for child in others}
        self.directories = [child for child in others if child.is_dir()]
        self.videos = [child for child in others if child.suffix.lower() in VIDEO_SUFFIXES]
        self.label_paths = [child for child in others if _is_label_file(child)]
        if "img1" in self.children and self.children.get("gt") in self.directories:  # MOTChallenge
            self.directories.remove(self.children["gt"])
            self.label_paths += self.children["gt"].glob("gt.txt")

    def find_frame_paths(self) -> list[Path]:
        """What the directory's own label files could refer to."""
        if self.has_images:
            return [self.path]
        inner = [self.children[name] for name in IMAGE_DIRECTORIES if name in self.children]
        return [path for path in inner if path.is_dir()][:1] or self.videos

    def find_label_paths(self) -> list[Path]:
        return [
            label_path
            for label_path in self.label_paths
            if LABEL_STEM.fullmatch(label_path.stem.lower())
        ]


def _is_label_file(path: Path) -> bool:
    if path.suffix.lower() == ".xml" and path.is_file():  # cameras write XML beside their videos
        with path.open("rb") as file:
            return b"<annotations" in file.read(1000)
    return path.suffix.lower() in LABEL_SUFFIXES


def find_sequence_files(path: Path) -> list[SequenceFiles]:
    """The sequences at a path: a set, a sequence's directory, its frames or its label file."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    found = list(_find_recursively(DirectoryListing(path), set())) if path.is_dir() else []
    if any(files.labels or files.error for files in found):
        return found
    parent = (
        path.parents[1]
        if path.match("gt/gt.txt") and path.parent.with_name("img1").is_dir()
        else path.parent
    )
    nearby = [*_find_in_directory(DirectoryListing(parent), path), *_find_in_enclosing_tree(path)]
    if matches := [
        item for item in nearby if item.labels == path or item.frames_path.is_relative_to(path)
    ]:
        return matches
    if path.is_file() and path.suffix.lower() not in LABEL_SUFFIXES:
        return [SequenceFiles(path.stem, path, None)]
    if not found:
        raise ValueError(f"{path}: found no video or numbered images to go with it")
    return found


def _find_recursively(listing: DirectoryListing, visited: set[Path]) -> Iterator[SequenceFiles]:
    if (real := listing.path.resolve()) in visited:  # a loop of links
        return
    visited.add(real)
    if "anno" in listing.children and listing.children.keys() & set(FRAME_TREES):
        yield from _find_in_tree(listing)
        return
    if found := list(_find_in_annotation_directory(listing)):
        yield from found
        return
    found = list(_find_in_directory(listing))
    yield from found
    used_paths = {files.frames_path for files in found}
    for path in listing.directories:
        if path not in used_paths and not listing.find_label_paths():
            try:
                yield from _find_recursively(DirectoryListing(path), visited)
            except OSError as error:
                yield SequenceFiles(path.name, path, None, str(error))


def _find_in_directory(
    listing: DirectoryListing, named_path: Path | None = None
) -> Iterator[SequenceFiles]:
    """The sequences whose labels and frames are both in a directory.

    A tracker's output counts as labels only if it is the `named_path` that the user gave.
    """
    trajectories = [p for p in listing.label_paths if p != named_path and is_trajectory_file(p)]
    listing.label_paths = [path for path in listing.label_paths if path not in trajectories]
    for files in _pair_labels_with_frames(listing):
        related = (path for path in trajectories if path.stem == files.name)
        yield files if files.labels else files._replace(trajectory=next(related, None))


def _pair_labels_with_frames(listing: DirectoryListing) -> Iterator[SequenceFiles]:
    name, frame_paths = listing.path.name, listing.find_frame_paths()
    by_stem = {path.name.lower(): path for path in listing.directories}
    by_stem |= {path.stem.lower(): path for path in listing.videos}
    paired = [
        SequenceFiles(label_path.stem, path, label_path)
        for label_path in listing.label_paths
        if (
            path := by_stem.get(label_path.stem.lower())
            or by_stem.get(_remove_part_suffix(label_path.stem.lower()))
        )
    ]
    yield from paired
    used_paths = {files.frames_path for files in paired}
    frame_paths = [path for path in frame_paths if path not in used_paths]
    if paired and not frame_paths:
        return
    labels = listing.find_label_paths() or [
        t for t in listing.label_paths if t.stem.lower() == name.lower()
    ]
    labels = [path for path in labels if path.stat().st_size] or labels  # OTB's Human4
    if not labels:
        yield from (SequenceFiles(p.stem if p.is_file() else name, p, None) for p in frame_paths)
    elif len(frame_paths) != 1:
        count = "several videos" if frame_paths else "no video or numbered images"
        yield SequenceFiles(name, listing.path, labels[0], f"{labels[0]} has {count} beside it")
    else:
        for path in labels:
            target = LABEL_STEM.fullmatch(path.stem.lower())
            number = f".{target[1]}" if target and target[1] and len(labels) > 1 else ""
            is_ambiguous = len(labels) > 1 and not number
            error = f"{listing.path} has several label files; choose with --labels"
            yield SequenceFiles(
                name + number, frame_paths[0], path, error if is_ambiguous else None
            )
            if is_ambiguous:
                return


def _remove_part_suffix(name: str) -> str:
    """The directory of a UAV123 part: bird1 for bird1_2."""
    return re.sub(r"_\d+$", "", name)


def _find_in_tree(root: DirectoryListing) -> Iterator[SequenceFiles]:
    anno = DirectoryListing(root.children["anno"])
    # UAV20L labels the same frames again, so it is scored only when asked for by its own path.
    sets = [path for path in anno.directories if path.name != "UAV20L"] or anno.directories
    for listing in (anno, *map(DirectoryListing, sets)):
        yield from _find_in_annotation_directory(listing)


def _find_in_annotation_directory(listing: DirectoryListing) -> Iterator[SequenceFiles]:
    """The sequences of anno/ or anno/SET/, whose frames lie in a tree of their own."""
    if listing.path.name == "anno":
        frames = listing.path.with_name("frames")
    elif listing.path.parent.name == "anno":
        frames = (
            listing.path.parents[1] / "data_seq" / listing.path.name.replace("UAV20L", "UAV123")
        )
    else:
        return
    for label_path in listing.label_paths if frames.is_dir() else []:
        part_path = frames / label_path.stem
        yield SequenceFiles(
            label_path.stem,
            part_path if part_path.is_dir() else frames / _remove_part_suffix(label_path.stem),
            label_path,
        )


def _find_in_enclosing_tree(path: Path) -> Iterator[SequenceFiles]:
    """The sequences of the UAV123 or TrackingNet tree that a path is part of."""
    if path.is_file():
        yield from _find_in_annotation_directory(DirectoryListing(path.parent))
    for parent in (path, *path.parents[:2]):
        if parent.name in FRAME_TREES and parent.with_name("anno").is_dir():
            yield from _find_in_tree(DirectoryListing(parent.parent))
