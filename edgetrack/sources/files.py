"""Image directories and TIFF stacks, and the choice of a reader for a path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.sources.bit_depth import BitDepthConverter
from edgetrack.sources.frame_reader import FileFrame, FrameReader, fill_damaged_frames
from edgetrack.sources.settings import DEFAULT_FPS
from edgetrack.sources.video_reader import VideoReader

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp", *TIFF_SUFFIXES}
READ_FLAGS = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
PAGE_BATCH_SIZE = 8  # reaching a TIFF page takes a walk over all earlier ones


def open_frame_reader(path: Path) -> FrameReader:
    if path.is_dir():
        return ImageSequenceReader.from_directory(path)
    if path.suffix.lower() in TIFF_SUFFIXES and path.exists():
        return ImageSequenceReader([path])
    return VideoReader(path)


class ImageSequenceReader(FrameReader):
    """One frame for each image, and for each page of a TIFF."""

    fps = DEFAULT_FPS

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._pages = [(path, page) for path in paths for page in range(_count_pages(path))]

    @classmethod
    def from_directory(cls, directory: Path) -> "ImageSequenceReader":
        if paths := list_image_paths(directory):
            return cls(paths)
        raise ValueError(f"{directory} contains no images ({' '.join(sorted(IMAGE_SUFFIXES))})")

    def __len__(self) -> int:
        return len(self._pages)

    def read_frames(self, indices: Iterable[int] | None = None) -> Iterator[FileFrame]:
        """All frames, or those at `indices` in that order."""
        name = self.paths[0] if len(self.paths) == 1 else self.paths[0].parent
        decoded = self._decode_pages(range(len(self)) if indices is None else indices)
        return fill_damaged_frames(decoded, name)

    def _decode_pages(self, indices: Iterable[int]) -> Iterator[tuple[Image | None, float]]:
        converter, read_batch = BitDepthConverter(), lru_cache(1)(_read_page_batch)
        for index in indices:
            path, page = self._pages[index]
            batch_index, offset = divmod(page, PAGE_BATCH_SIZE)
            batch = read_batch(path, batch_index)
            image = converter.convert_to_bgr(batch[offset]) if offset < len(batch) else None
            yield image, index / self.fps


def list_image_paths(directory: Path) -> list[Path]:
    """A directory's images, with 2.jpg before 10.jpg. Hidden files, like macOS's, are excluded."""
    images = (
        path
        for path in directory.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    )
    return sorted(images, key=lambda path: (natural_sort_key(path.stem), path.name))


def natural_sort_key(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def read_image(path: Path) -> Image:
    if batch := _read_page_batch(path, 0):
        return BitDepthConverter().convert_to_bgr(batch[0])
    raise ValueError(f"{path} is not an image that can be decoded")


def _count_pages(path: Path) -> int:
    return max(cv2.imcount(str(path)), 1) if path.suffix.lower() in TIFF_SUFFIXES else 1


def _read_page_batch(path: Path, batch_index: int) -> Sequence[np.ndarray]:
    """Up to PAGE_BATCH_SIZE pages at their own bit depth; none if the file is damaged."""
    with path.open("rb") as file:  # OpenCV would not report why a file cannot be opened
        if path.suffix.lower() in TIFF_SUFFIXES:
            start = batch_index * PAGE_BATCH_SIZE
            return cv2.imreadmulti(str(path), start, PAGE_BATCH_SIZE, flags=READ_FLAGS)[1]
        data = np.frombuffer(file.read(), np.uint8)
    image = cv2.imdecode(data, READ_FLAGS) if data.size else None
    return [] if image is None else [image]
