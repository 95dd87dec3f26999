import csv

import cv2
import numpy as np
import pytest

from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.variants import make_variant, remove_variant_suffix


@pytest.mark.parametrize("video", [False, True])
@pytest.mark.parametrize(
    ("kind", "frames", "absent"),
    [
        ("mirrored", 150, []),
        ("reversed", 150, []),
        ("late", 100, []),
        ("hidden", 150, range(50, 95)),
    ],
)
def test_variant_ground_truth_matches_transformed_frames(
    make_sequence, video, kind, frames, absent
):
    (plain,) = find_sequences([make_sequence(count=150, video=video)])
    target = next(plain.read_frames())[30:54, 20:44]
    target = target[:, ::-1].copy() if kind == "mirrored" else target

    (copy,) = make_variant(plain, kind)

    assert (copy.name, len(copy)) == (f"clip@{kind}", frames)
    assert np.flatnonzero(~copy.visible).tolist() == list(absent)
    assert copy.ground_truth[:30].tolist() != plain.ground_truth[:30].tolist() or kind == "hidden"
    for index, frame in zip(range(frames), copy.read_frames(), strict=True):
        _, peak, _, position = cv2.minMaxLoc(cv2.matchTemplate(frame, target, cv2.TM_CCOEFF_NORMED))
        true_box = copy.get_ground_truth(index)
        assert (position if peak > 0.8 else None) == (true_box and true_box[:2])


def test_hidden_variant_shifts_target_by_quarter_frame(make_sequence):
    (plain,) = find_sequences([make_sequence(count=150)])
    assert (
        make_variant(plain, "hidden")[0].ground_truth[95:] - plain.ground_truth[95:]
        == [40, 30, 0, 0]
    ).all()
    assert make_variant(plain.slice_frames(slice(149)), "hidden") == []


def test_hidden_runs_occlude_target_in_each_direction(make_sequence):
    (plain,) = find_sequences([make_sequence(count=180, video=True)])
    target = next(plain.read_frames())[30:54, 20:44]

    copies = make_variant(plain, "hidden-runs")

    assert [(copy.frame_indices[:2], (~copy.visible).sum()) for copy in copies] == [
        (range(0, 2), 45),
        (range(60, 62), 40),
        (range(120, 118, -1), 40),
        (range(179, 177, -1), 45),
    ]
    assert len({copy.name for copy in copies}) == 4
    assert {remove_variant_suffix(copy.name) for copy in copies} == {"clip"}
    for index, frame in enumerate(copies[2].read_frames()):
        _, peak, _, position = cv2.minMaxLoc(cv2.matchTemplate(frame, target, cv2.TM_CCOEFF_NORMED))
        true_box = copies[2].get_ground_truth(index)
        assert (position if peak > 0.8 else None) == (true_box and true_box[:2])


def test_hidden_variant_selects_same_sequences_as_peer_scores(data):
    scores = data.parent / "peers/scores.tsv"
    if not scores.exists():
        pytest.skip("needs the peers' scores beside the sequences")
    rows = csv.DictReader(scores.read_text().splitlines(), delimiter="\t")
    names = {s.name for s in find_sequences([data / "short"]) if make_variant(s, "hidden")}
    assert names == {row["sequence"] for row in rows if row["set"] == "hidden"}
