"""Decoded frames in a temporary file, for reading in any order."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from edgetrack.core.array_types import Image

FRAME_HEADER_BYTES = 128  # of NumPy's format


class FrameSpool:
    """Seeking is inexact in many codecs, and a long clip does not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: dict[int, int] = {}
        self._size = 0

    def __setitem__(self, index: int, frame: Image) -> None:
        self._offsets[index] = self._file.seek(self._size)
        np.save(self._file, frame)
        self._size = self._file.tell()

    def clear(self) -> None:
        """Later frames reuse the file's blocks."""
        self._offsets, self._size = {}, 0

    def __getitem__(self, index: int) -> Image:
        self._file.seek(self._offsets[index])
        return np.load(self._file)


@contextmanager
def open_frame_spool() -> Iterator[FrameSpool]:
    with tempfile.TemporaryFile() as file:
        yield FrameSpool(file)
