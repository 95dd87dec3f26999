"""The one type that every dataset is reduced to."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.replay.frame_loader import FrameLoader
from edgetrack.sources.prefetch import prefetch_frames

Boxes = NDArray[np.float64]  # one x, y, w, h row a frame, counted from 0; NaN where there is none
FrameTransform = Callable[[int, Image], Image]  # given a frame and its index in the video

UNLABELED = (np.nan, np.nan, -1.0, -1.0)  # a frame that is tracked but not scored


@dataclass(frozen=True, eq=False)
class AnnotatedSequence:
    """One target in a video. It holds no pixels, so it is cheap to send to a worker."""

    name: str
    frame_loader: FrameLoader
    ground_truth: Boxes  # the first is never absent
    frame_indices: range  # the index in the video of each row's frame
    origin: int = 0  # what the dataset's own files call the first pixel
    transforms: tuple[FrameTransform, ...] = ()
    prefetch: bool = False  # decode on another thread, which pays when a core is spare

    @classmethod
    def from_annotations(
        cls, name: str, frame_loader: FrameLoader, ground_truth: Boxes, origin: int = 0
    ) -> "AnnotatedSequence":
        """The video from the target's first appearance."""
        return cls(name, frame_loader, ground_truth, range(len(ground_truth)), origin).slice_frames(
            slice(None)
        )

    def __len__(self) -> int:
        return len(self.ground_truth)

    @property
    def has_ground_truth(self) -> bool:
        """False when only the first box is known: the video then plays to its end, unscored."""
        return self.frame_loader.length is not None

    @property
    def visible(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.ground_truth[:, 0])

    @property
    def absent(self) -> NDArray[np.bool_]:
        return ~self.visible & is_labeled(self.ground_truth)

    def get_frame_number(self, index: int) -> int:
        """The number, in the video or the directory, of the frame at `index` of this sequence."""
        return self.frame_loader.first + self.frame_indices.start + index * self.frame_indices.step

    def get_ground_truth(self, index: int) -> Box | None:
        return as_box(self.ground_truth[index]) if index < len(self) else None

    def read_frames(self, only: list[int] | None = None) -> Iterator[Image]:
        """Stream the frames; ValueError, at the end, if they and the labels differ in number."""
        frame_indices = (
            self.frame_indices if only is None else [self.frame_indices[index] for index in only]
        )
        decoded = self.frame_loader.read(frame_indices if self.has_ground_truth else None)
        for index, frame in prefetch_frames(decoded) if self.prefetch else decoded:
            for transform in self.transforms:
                frame = transform(index, frame)
            yield frame

    def slice_frames(self, part: slice) -> "AnnotatedSequence":
        """A part, from the first frame of it that shows the target."""
        shown = np.flatnonzero(self.visible[part])
        if not len(shown):
            raise ValueError(f"{self.name}: no label shows the target")
        return replace(
            self,
            ground_truth=self.ground_truth[part][shown[0] :],
            frame_indices=self.frame_indices[part][shown[0] :],
        )

    def with_transform(self, transform: FrameTransform) -> "AnnotatedSequence":
        return replace(self, transforms=(*self.transforms, transform))

    def compute_fingerprint(self) -> str:
        """Changes whenever the frames or the labels do."""
        described = repr(
            (self.name, self.frame_loader.get_file_signature(), self.frame_indices, self.transforms)
        )
        return hashlib.sha256(described.encode() + self.ground_truth.tobytes()).hexdigest()


def is_labeled(ground_truth: Boxes) -> NDArray[np.bool_]:
    return ground_truth[:, 2] != UNLABELED[2]


def as_box(row: Boxes) -> Box | None:
    return None if np.isnan(row[0]) else Box(*row.tolist())
