"""HOTA (Luiten et al., 2021), IDF1 (Ristani et al., 2016) and CLEAR MOT, as TrackEval has them."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.assignment import Indices, find_best_matching
from edgetrack.core.geometry import compute_pairwise_iou
from edgetrack.replay.multi_object.clips import MultiObjectClip
from edgetrack.replay.multi_object.tracks import Tracks

EPSILON = float(np.finfo(float).eps)
HOTA_THRESHOLDS = np.arange(0.05, 0.99, 0.05) - EPSILON
MATCH_IOU = 0.5 - EPSILON
CONTINUATION_WEIGHT = 1000  # CLEAR MOT keeps the previous frame's match wherever it can


class FrameIous(NamedTuple):
    """`objects` and `tracks` are indices of ids, for the rows and the columns of `ious`."""

    objects: Indices
    tracks: Indices
    ious: NDArray[np.float64]


@dataclass(frozen=True)
class MatchCounts:
    """Their sum over clips gives the combined scores."""

    frame_count: int
    object_count: int
    object_box_count: int
    track_box_count: int
    hota_matches: NDArray[np.float64]  # for each of HOTA_THRESHOLDS
    association_sums: NDArray[np.float64]  # likewise
    identity_matches: int
    clear_matches: int
    switch_count: int

    def __add__(self, other: "MatchCounts") -> "MatchCounts":
        return MatchCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def compute_scores(self) -> dict[str, float]:
        box_count = self.object_box_count + self.track_box_count
        detection = self.hota_matches / np.maximum(box_count - self.hota_matches, 1)
        association = self.association_sums / np.maximum(self.hota_matches, 1)
        error_count = box_count - 2 * self.clear_matches + self.switch_count
        return {
            "frames": self.frame_count,
            "objects": self.object_count,
            "hota": float(np.sqrt(detection * association).mean()),
            "det_a": float(detection.mean()),
            "ass_a": float(association.mean()),
            "idf1": 2 * self.identity_matches / max(box_count, 1),
            "mota": 1 - error_count / max(self.object_box_count, 1),
            "id_switches": self.switch_count,
        }


def count_matches(clip: MultiObjectClip, tracks: Tracks) -> MatchCounts:
    frames = list(compute_frame_ious(clip, tracks))
    object_lengths = np.bincount(np.concatenate([frame.objects for frame in frames]))
    track_lengths = np.bincount(np.concatenate([frame.tracks for frame in frames]))
    length_sums = np.add.outer(object_lengths, track_lengths)
    return MatchCounts(
        len(frames),
        len(object_lengths),
        int(object_lengths.sum()),
        int(track_lengths.sum()),
        *count_hota_matches(frames, length_sums),
        count_identity_matches(frames, length_sums.shape),
        *count_clear_matches(frames),
    )


def compute_frame_ious(clip: MultiObjectClip, tracks: Tracks) -> Iterator[FrameIous]:
    """Omit the tracks' boxes that match a distractor."""
    object_ids, track_ids = (np.unique(each.rows[:, 1]) for each in (clip.ground_truth, tracks))
    for index in clip.scored_indices:
        objects, object_boxes = clip.ground_truth.get_frame(index)
        ids, boxes = tracks.get_frame(index)
        if len(distractor_boxes := clip.distractors.get_frame(index)[1]):
            all_boxes = [distractor_boxes, object_boxes, clip.other_objects.get_frame(index)[1]]
            ious = compute_pairwise_iou(np.concatenate(all_boxes), boxes)
            rows, columns = find_best_matching(ious * (ious >= MATCH_IOU))
            ids, boxes = (
                np.delete(a, columns[rows < len(distractor_boxes)], 0) for a in (ids, boxes)
            )
        ious = compute_pairwise_iou(object_boxes, boxes)
        yield FrameIous(object_ids.searchsorted(objects), track_ids.searchsorted(ids), ious)


def count_hota_matches(
    frames: list[FrameIous], length_sums: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each threshold, return the number of matches and the sum of their association IoUs."""
    overlaps = np.zeros(length_sums.shape)
    for objects, tracks, ious in frames:
        totals = ious.sum(axis=0) + ious.sum(axis=1, keepdims=True) - ious
        overlaps[np.ix_(objects, tracks)] += ious / np.maximum(totals, EPSILON)
    alignments = overlaps / np.maximum(length_sums - overlaps, EPSILON)
    pair_indices, pair_ious = [], []
    for objects, tracks, ious in frames:
        rows, columns = find_best_matching(alignments[np.ix_(objects, tracks)] * ious)
        pair_indices.append(objects[rows] * length_sums.shape[1] + tracks[columns])
        pair_ious.append(ious[rows, columns])
    all_indices, all_ious = np.concatenate(pair_indices), np.concatenate(pair_ious)
    sums = []
    for threshold in HOTA_THRESHOLDS:
        pairs, counts = np.unique(all_indices[all_ious >= threshold], return_counts=True)
        sums.append((counts.sum(), (counts**2 / (length_sums.flat[pairs] - counts)).sum()))
    match_counts, association_sums = np.array(sums, np.float64).T
    return match_counts, association_sums


def count_identity_matches(frames: list[FrameIous], shape: tuple[int, ...]) -> int:
    """Count the matches if each object may have only one track, and each track one object."""
    counts = np.zeros(shape)
    for objects, tracks, ious in frames:
        counts[np.ix_(objects, tracks)] += ious >= 0.5
    return int(counts[find_best_matching(counts)].sum())


def count_clear_matches(frames: list[FrameIous]) -> tuple[int, int]:
    """Return the number of matches, and of those whose object last matched another track."""
    previous_matches: dict[int, int] = {}
    last_matches: dict[int, int] = {}
    match_count = switch_count = 0
    for objects, tracks, ious in frames:
        if ious.size:
            continues = np.equal.outer([previous_matches.get(o, -1) for o in objects], tracks)
            weights = (CONTINUATION_WEIGHT * continues + ious) * (ious >= MATCH_IOU)
            rows, columns = find_best_matching(weights)
            previous_matches = dict(
                zip(objects[rows].tolist(), tracks[columns].tolist(), strict=True)
            )
            match_count += len(rows)
            switch_count += sum(last_matches.get(o, t) != t for o, t in previous_matches.items())
            last_matches |= previous_matches
    return match_count, switch_count
