import cv2
import numpy as np
import pytest

from edgetrack.replay.multi_object.clips import find_clips

FRAME_COUNT = 30
KEYS = "hota", "det_a", "ass_a", "idf1", "mota", "id_switches"
# TrackEval's MotChallenge2DBox, as MOT16, on the files of `write_random_sequence`.
TRACKEVAL_SCORES = {
    "s0": [0.4403737, 0.48843, 0.3977245, 0.5904762, 0.5304878, 10],
    "s1": [0.4147944, 0.5255517, 0.3326995, 0.4784053, 0.5375, 17],
    "combined": [0.4287815, 0.5062701, 0.3655437, 0.5357143, 0.5339506, 27],
}


def write_random_sequence(directory, seed, save):
    """Crowded random walks, and results with jitter, misses, false boxes and changes of id."""
    rng, labels, results = np.random.RandomState(seed), [], []
    for id, object_class in enumerate([1] * 7 + [7, 8, 3], 1):
        box, track = rng.uniform((0, 0, 20, 30), (70, 40, 40, 60)), id
        for frame in range(rng.randint(1, 9), FRAME_COUNT + 1 - (id > 1) * rng.randint(9)):
            box[:2] += rng.normal(0, 3, 2)
            labels.append(
                [frame, id, *box.round(), object_class == 1, object_class, rng.randint(2)]
            )
            track += 100 * (rng.rand() < 0.08)
            if rng.rand() < 0.85 and frame != 15:
                results.append([frame, track, *(box + rng.normal(0, 3, 4)).round(1), 1, -1, -1, -1])
    (directory / f"set/s{seed}/img1").mkdir(parents=True)
    for frame in range(FRAME_COUNT):
        cv2.imwrite(
            str(directory / f"set/s{seed}/img1/{frame + 1:06}.png"), np.zeros((99, 99), "u1")
        )
    save(directory / f"set/s{seed}/gt/gt.txt", labels)
    save(directory / f"theirs/s{seed}.txt", results)


def test_scores_match_trackeval(tmp_path, save, replay):
    for seed in range(2):
        write_random_sequence(tmp_path, seed, save)
    _, output, _ = replay("--multi-object", tmp_path / "set", "--results", tmp_path / "theirs")
    rows = [*output["sequences"], output["combined"]["theirs"]]
    assert [row["name"] for row in rows] == list(TRACKEVAL_SCORES)
    for row in rows:
        assert [row[key] for key in KEYS] == pytest.approx(TRACKEVAL_SCORES[row["name"]], abs=1e-6)


@pytest.fixture
def cvat_clip(tmp_path, make_frame):
    """The second object enters at frame 4."""
    (directory := tmp_path / "pair/images").mkdir(parents=True)
    tracks = ["", ""]
    for index in range(12):
        boxes = [(20 + 3 * index, 40, 40, 40), (200, 60 + 2 * index, 40, 40)][: 1 + (index >= 4)]
        cv2.imwrite(str(directory / f"{index:03}.bmp"), make_frame(index, *enumerate(boxes)).image)
        for id, (x, y, w, h) in enumerate(boxes):
            tracks[id] += f'<box frame="{index}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>'
    text = "".join(f'<track id="{id}">{boxes}</track>' for id, boxes in enumerate(tracks))
    directory.with_name("annotations.xml").write_text(f"<annotations>{text}</annotations>")
    return directory.parent


def test_joint_independent_and_peer_trackers_start_at_first_labels(cvat_clip, replay, tmp_path):
    trackers = "--independent", "--tracker", "default", "--tracker", "cv2:TrackerMIL"
    status, output, _ = replay("--multi-object", cvat_clip, *trackers, "--output", tmp_path / "out")
    rows = {row["tracker"]: row for row in output["sequences"]}
    assert status == 0 and list(rows) == ["default", "default+independent", "cv2:TrackerMIL"]
    assert [row["idf1"] for row in rows.values()][:2] == [1, 1]
    assert 0 < rows["cv2:TrackerMIL"]["idf1"] <= 1
    table = np.loadtxt(tmp_path / "out/default/pair.txt", delimiter=",")
    assert table[table[:, 1] == 2][0, :6].tolist() == [5, 2, 201, 69, 40, 40]
    rescored = replay("--multi-object", cvat_clip, "--results", tmp_path / "out/default")[1]
    assert rescored["sequences"][0]["hota"] == pytest.approx(rows["default"]["hota"])


def test_max_lost_removes_a_target_before_its_object_returns(cvat_clip, make_frame, replay):
    for index in range(5, 8):
        cv2.imwrite(str(cvat_clip / f"images/{index:03}.bmp"), np.zeros((240, 320, 3), "u1"))
    kept, removed = (
        replay("--multi-object", cvat_clip, *flags)[1]["sequences"][0]["det_a"]
        for flags in ([], ["--max-lost", 0.01])
    )
    assert removed < kept


def test_frame_rate_is_read_from_seqinfo(tmp_path, save):
    write_random_sequence(tmp_path, 0, save)
    (tmp_path / "set/s0/seqinfo.ini").write_text("[Sequence]\r\nframeRate=14\r\n")
    assert [find_clips([tmp_path / "set"], fps=fps)[0].fps for fps in (None, 7)] == [14, 7]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,5,5,9,9", "line 1: frame 0 is not an integer of at least 1"),
        ("1,1,5,5,9,9\n1,1,6,5,9,9", "line 2: frame 1 has two boxes"),
        ("5,5,9,9", "expected a MOTChallenge row"),
    ],
)
def test_invalid_result_file_names_the_line(cvat_clip, replay, tmp_path, text, cause):
    (tmp_path / "pair.txt").write_text(text)
    status, _, errors = replay("--multi-object", cvat_clip, "--results", tmp_path)
    assert status == 1 and cause in errors


@pytest.mark.parametrize("flags", [["--independent"], ["--multi-object", "--multi-start"]])
def test_inapplicable_option_is_rejected(cvat_clip, replay, flags):
    status, _, errors = replay(cvat_clip, *flags)
    assert status and "--multi-object" in errors
