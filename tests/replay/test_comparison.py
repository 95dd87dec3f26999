"""Multi-start AUC, seeds, paired differences and peers, through the command."""

import json
import sys
import textwrap

import cv2
import numpy as np
import pytest

from edgetrack.cli.main import main
from edgetrack.replay.comparison import compute_paired_differences
from edgetrack.replay.frame_loader import FrameLoader

PEER_SOURCE = """
    runs = []

    class Static:
        def __init__(self, dx=0, label=None):
            self.dx, self.label = dx, label

        def init(self, frame, box):
            self.box, self.frames = box, [frame]
            runs.append(self)

        def update(self, frame):
            self.frames.append(frame)
            x, y, w, h = self.box
            return True, [x + self.dx, y, w, h]

    class Broken(Static):
        def update(self, frame):
            return self.box
"""


@pytest.fixture
def peer_module(tmp_path, monkeypatch):
    """Makes `peer` importable from the working directory."""
    (tmp_path / "peer.py").write_text(textwrap.dedent(PEER_SOURCE))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("peer", None)


def test_multi_start_follows_its_definition_and_decodes_once(
    tmp_path, save, replay, peer_module, monkeypatch
):
    boxes = np.array([[index % 37, 0, 20, 20] for index in range(200)], float)
    boxes[66:70] = boxes[198:] = np.nan
    save(tmp_path / "clip/labels.txt", boxes)
    for index in range(200):
        cv2.imwrite(str(tmp_path / f"clip/{index}.png"), np.full((30, 60), index, np.uint8))
    reads, read = [], FrameLoader.read
    monkeypatch.setattr(FrameLoader, "read", lambda *args: reads.append(args) or read(*args))

    mean = replay("clip", "--tracker=peer:Static", "--multi-start")[1]["mean"]

    expected_runs = [range(200), range(70, 200), range(133, -1, -1), range(197, 49, -1)]
    runs = [[frame[0, 0, 0] for frame in run.frames] for run in sys.modules["peer"].runs]
    assert runs == list(map(list, expected_runs))
    assert len(reads) == 1
    aucs = []
    for indices in expected_runs:
        x = boxes[indices[:150], 0]
        width = np.maximum(20 - abs(x[~np.isnan(x)] - x[0]), 0)
        aucs.append(np.mean([np.mean(width / (40 - width) > t) for t in np.linspace(0, 1, 21)]))
    assert mean["multi_start_auc"] == pytest.approx(np.mean(aucs))


def test_paired_difference_matches_t_test_and_counts_variants_once():
    stats = pytest.importorskip("scipy.stats")
    first, second = np.random.default_rng(0).random((2, 7, 2))
    pairs = [
        ({"name": f"s{row}{suffix}", "auc": first[row, column]}, {"auc": second[row, column]})
        for row in range(7)
        for column, suffix in enumerate(["", "@mirrored"])
    ]
    mean, error, count = compute_paired_differences(pairs)["auc"]
    assert (mean, count) == (pytest.approx((first - second).mean()), 7)
    assert mean / error == pytest.approx(stats.ttest_rel(first.mean(1), second.mean(1)).statistic)


def test_seeds_are_averaged(make_sequence, replay):
    directory = make_sequence()
    separate = replay(directory, "--tracker=tld:seed=3", "--tracker=tld:seed=4")[1]
    averaged = replay(directory, "--tracker=tld:seed=3", "--seeds=2")[1]
    aucs = [row["auc"] for row in separate["sequences"]]
    assert averaged["mean"]["auc"] == pytest.approx(np.mean(aucs))
    assert averaged["mean"]["frames"] == 12
    assert sum(row["frames"] for row in averaged["calibration"]["tld:seed=3"]) == 22


def test_differences_are_reported_against_first_tracker_and_baseline(
    make_sequence, replay, peer_module, tmp_path, capsys
):
    paths = [str(make_sequence("a")), str(make_sequence("b", count=8))]
    trackers = ["--tracker=peer:Static", "--tracker=peer:Static:dx=8"]
    summary = replay(*paths, *trackers)[1]
    a, shifted_a, b, shifted_b = (row["auc"] for row in summary["sequences"])
    mean, error = (shifted_a - a + shifted_b - b) / 2, abs(shifted_a - a - shifted_b + b) / 2
    assert summary["differences"][0]["auc"] == pytest.approx(
        {"mean": mean, "standard_error": error, "sequence_count": 2}
    )
    (tmp_path / "old.json").write_text(json.dumps(replay(*paths, trackers[0])[1]))

    main(["replay", *paths, trackers[1], "--jobs=1", "--baseline=old.json", "--calibration"])

    output = " ".join(capsys.readouterr().out.split())
    assert f"peer:Static:dx=8 - old.json {mean:+.3f} ({error:.3f})" in output
    assert "peer:Static:dx=8 0.9-1.0 18 1.000" in output


def test_peer_receives_settings_and_its_files_stay_in_output_directory(
    make_sequence, replay, peer_module, tmp_path
):
    assert replay(make_sequence(), "--tracker=peer:Static:dx=2,label=A/b", "--output=out")[0] == 0
    (run,) = sys.modules["peer"].runs
    assert (run.dx, run.label, run.box) == (2, "A/b", (20, 30, 24, 24))
    assert (tmp_path / "out/peer:Static:dx=2,label=A_b/clip.txt").is_file()


def test_opencv_tracker_runs_by_class_name(make_sequence, replay):
    tracker = "--tracker=cv2:TrackerMIL:samplerSearchWinSize=6"
    mean = replay(make_sequence(count=4), tracker)[1]["mean"]
    assert (mean["frames"], mean["lost"], mean["f25"]) == (4, 0, 1)


@pytest.mark.parametrize(
    ("tracker", "cause"),
    [
        ("absent:Tracker", "No module named 'absent'"),
        ("peer:Absent", "no attribute 'Absent'"),
        ("peer:Static:size=1", "unexpected keyword argument 'size'"),
        ("peer:Broken", "update() must return (found, (x, y, w, h))"),
        ("pathlib:Path", "no method 'init'"),
        ("cv2:TrackerAbsent", "opencv-contrib-python-headless"),
        ("nano", "backbone must name an ONNX file"),
    ],
)
def test_unusable_peer_gets_one_line(make_sequence, replay, peer_module, tracker, cause):
    status, _, error = replay(make_sequence(), "--tracker", tracker)
    assert (status, len(error.splitlines())) == (1, 1)
    assert cause in error
