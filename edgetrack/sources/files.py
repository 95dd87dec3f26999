"""Image directories and TIFF stacks, and the choice of a reader for a path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.sources.bit_depth import BitDepthConverter
from edgetrack.sources.frame_reader import (
    DecodedImage,
    FileFrame,
    FileWarnings,
    FrameReader,
    fill_damaged_frames,
)
from edgetrack.sources.settings import DEFAULT_FPS
from edgetrack.sources.video_reader import VideoReader

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp", *TIFF_SUFFIXES}
READ_FLAGS = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
PAGE_BATCH_SIZE = 8  # reaching a TIFF page takes a walk over all earlier ones


def open_frame_reader(
    path: Path, capture_fps: float | None = None
) -> "ImageSequenceReader | VideoReader":
    if path.is_dir():
        return ImageSequenceReader.from_directory(path, capture_fps)
    if path.suffix.lower() in TIFF_SUFFIXES and path.exists():
        return ImageSequenceReader([path], capture_fps)
    return VideoReader(path, capture_fps)


class ImageSequenceReader(FrameReader):
    """One frame for each image, and for each page of a TIFF."""

    def __init__(self, paths: Sequence[Path], capture_fps: float | None = None) -> None:
        super().__init__(DEFAULT_FPS, capture_fps)
        self.paths = paths
        self._pages = [(path, page) for path in paths for page in range(_count_pages(path))]
        self._warnings = FileWarnings(paths[0] if len(paths) == 1 else paths[0].parent)

    @classmethod
    def from_directory(
        cls, directory: Path, capture_fps: float | None = None
    ) -> "ImageSequenceReader":
        if paths := list_image_paths(directory):
            return cls(paths, capture_fps)
        raise ValueError(f"{directory} contains no images ({' '.join(sorted(IMAGE_SUFFIXES))})")

    def __len__(self) -> int:
        return len(self._pages)

    def read_frames(self, indices: Iterable[int] | None = None) -> Iterator[FileFrame]:
        """All frames, or those at `indices` in that order."""
        if indices is None:
            self._warn_of_missing_images()
        decoded = self._decode_pages(range(len(self)) if indices is None else indices)
        return fill_damaged_frames(decoded, self._warnings)

    def _warn_of_missing_images(self) -> None:
        """Where most names count up by one, any other step renumbers the later frames."""
        numbers = [int(["0", *re.findall(r"\d+", path.stem)][-1]) for path in self.paths]
        steps = [second - first for first, second in pairwise(numbers)]
        for index, step in enumerate(steps if 2 * steps.count(1) > len(steps) else []):
            if step > 1:
                names = " and ".join(path.name for path in self.paths[index : index + 2])
                self._warnings.warn(f"{step - 1} image(s) are missing between {names}")

    def _decode_pages(self, indices: Iterable[int]) -> Iterator[DecodedImage]:
        converter, read_batch = BitDepthConverter(), lru_cache(1)(_read_page_batch)
        for index in indices:
            path, page = self._pages[index]
            batch_index, offset = divmod(page, PAGE_BATCH_SIZE)
            batch = read_batch(path, batch_index)
            image = converter.convert_to_bgr(batch[offset]) if offset < len(batch) else None
            yield DecodedImage(index, index / self.fps, image)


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
