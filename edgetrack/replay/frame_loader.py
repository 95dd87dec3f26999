"""The frames behind a sequence: a video or a directory of images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edgetrack.core.array_types import Image
from edgetrack.sources.files import ImageSequenceReader, list_image_paths, open_frame_reader
from edgetrack.sources.seekable_reader import SeekableReader

AUXILIARY_ANNOTATION_NAMES = ("init.txt", "full_occlusion.txt", "out_of_view.txt")


@dataclass(frozen=True)
class FrameLoader:
    path: Path
    annotation_path: Path | None = None
    length: int | None = None  # the number of frames that the annotations cover
    first: int = 0  # the index of the first annotated image in a directory
    is_open_ended: bool = False  # whether frames may follow the last annotated one

    def read(self, frame_indices: Sequence[int] | None = None) -> Iterator[tuple[int, Image]]:
        """The frames at ascending or descending indices, each with its index; by default all."""
        if frame_indices is None:
            return enumerate(open_frame_reader(self.path))
        if self.path.is_dir():
            reader = ImageSequenceReader.from_directory(self.path)
            if len(reader) - self.first <= max(frame_indices):
                raise self.make_count_error(len(reader) - self.first)
            frames = reader.read_frames(self.first + index for index in frame_indices)
            return zip(frame_indices, (frame.image for frame in frames), strict=True)
        return (
            self._read_forward(frame_indices)
            if frame_indices[0] <= frame_indices[-1]
            else self._read_reversed(frame_indices)
        )

    def read_size(self) -> tuple[int, int]:
        height, width = next(self.read())[1].shape[:2]
        return width, height

    def get_file_signature(self) -> list[object]:
        """What changes when a frame does, without reading any."""
        files: Iterable[os.DirEntry | Path] = (
            os.scandir(self.path) if self.path.is_dir() else [self.path]
        )
        stats = ((file.name, file.stat()) for file in files)
        return [self, sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats)]

    def list_files(self) -> Iterator[Path]:
        """The frames and their annotations."""
        yield from list_image_paths(self.path) if self.path.is_dir() else [self.path]
        if self.annotation_path:
            yield self.annotation_path
            yield from self.annotation_path.parent.glob("*.label")
            yield from map(self.annotation_path.with_name, AUXILIARY_ANNOTATION_NAMES)

    def make_count_error(self, frames: int) -> ValueError:
        coverage = (
            f"covers {self.length} frames" if self.is_open_ended else f"has {self.length} labels"
        )
        return ValueError(f"{self.annotation_path} {coverage} but {self.path} has {frames} frames")

    def _read_forward(self, frame_indices: Sequence[int]) -> Iterator[tuple[int, Image]]:
        # A container's own count is not to be trusted, so the check has to wait for the end.
        index = -1
        for index, frame in self.read():
            if index in frame_indices:
                yield index, frame
            if self.is_open_ended and index + 1 == self.length:
                return
        if index + 1 != self.length:
            raise self.make_count_error(index + 1)

    def _read_reversed(self, frame_indices: Sequence[int]) -> Iterator[tuple[int, Image]]:
        reader = SeekableReader(self.path)
        indexed = islice(reader.index_frames(), self.length if self.is_open_ended else None)
        if (frame_count := sum(1 for _ in indexed)) != self.length:
            raise self.make_count_error(frame_count)
        indices = range(frame_indices[0], frame_indices[-1] - 1, -1)
        for index, frame in zip(indices, reader.read_frames(indices.start, -1), strict=False):
            if index in frame_indices:
                yield index, frame.image
