import cv2
import numpy as np
import pytest

from edgetrack.core.box import Box
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.metrics import compute_calibration, compute_metrics
from edgetrack.replay.trajectory import run_tracker

BOX = [11, 21, 30, 40]
FROM_ONE = [10, 20, 30, 40]


def write_images(directory, count, pattern="{:04d}.png", first=1):
    """Images whose color encodes their number."""
    directory.mkdir(parents=True, exist_ok=True)
    for number in range(first, first + count):
        image = np.full((2, 2, 3), [number % 256, number // 256, 0], np.uint8)
        (directory / pattern.format(number)).write_bytes(cv2.imencode(".png", image)[1].tobytes())


def read_image_numbers(sequence):
    return [int(frame[0, 0, 0]) + 256 * int(frame[0, 0, 1]) for frame in sequence.read_frames()]


def find_by_name(*paths, **options):
    return {sequence.name: sequence for sequence in find_sequences(paths, **options)}


def test_otb_layout_gives_sequences_with_published_ranges(tmp_path, save):
    write_images(tmp_path / "David/img", 770)
    save(tmp_path / "David/groundtruth_rect.txt", [BOX] * 471)
    write_images(tmp_path / "BlurCar1/img", 3, first=247)
    save(tmp_path / "BlurCar1/groundtruth_rect.txt", [BOX, BOX, [0, 0, 0, 0]])
    for name, first in (("Jogging", [BOX] * 2), ("Human4", [])):
        write_images(tmp_path / name / "img", 2)
        save(tmp_path / name / "groundtruth_rect.1.txt", first)
        save(tmp_path / name / "groundtruth_rect.2.txt", [BOX] * 2)

    found = find_by_name(tmp_path)

    assert list(found) == ["BlurCar1", "David", "Human4", "Jogging.1", "Jogging.2"]
    assert read_image_numbers(found["David"]) == list(range(300, 771))
    assert read_image_numbers(found["BlurCar1"]) == [247, 248, 249]
    assert found["BlurCar1"].visible.tolist() == [True, True, False]
    assert list(found["David"].get_ground_truth(0)) == FROM_ONE
    assert list(find_by_name(tmp_path / "Jogging/groundtruth_rect.2.txt")) == ["Jogging.2"]
    assert list(find_by_name(tmp_path / "David/img")) == ["David"]


def test_vot_counts_from_zero(tmp_path):
    write_images(tmp_path / "ant/color", 3)
    (tmp_path / "list.txt").write_text("ant\n")
    (tmp_path / "ant/groundtruth.txt").write_text("11,21,41,21,41,61,11,61\n0\nm4,5,2,2,0,4\n")
    labels = find_by_name(tmp_path)["ant"].ground_truth
    np.testing.assert_array_equal(labels, [BOX, [np.nan] * 4, [4, 5, 2, 2]])


def test_tld_has_inclusive_corners_and_starts_from_the_label(tmp_path, save):
    write_images(tmp_path / "06_car", 2)
    save(tmp_path / "06_car/gt.txt", [[11, 21, 40, 60], [np.nan] * 4])
    save(tmp_path / "06_car/init.txt", [[1, 1, 5, 5]])
    save(tmp_path / "06_car/TLD1.0.txt", [[1, 1, 5, 5]] * 2)
    np.testing.assert_array_equal(
        find_by_name(tmp_path)["06_car"].ground_truth, [FROM_ONE, [np.nan] * 4]
    )


@pytest.mark.parametrize(
    ("edition", "frames", "parts"),
    [
        ("UAV123", 1261, {"truck4_1": range(1, 578), "truck4_2": range(577, 1262)}),
        ("UAV123_10fps", 421, {"truck4_1": range(1, 194), "truck4_2": range(193, 422)}),
    ],
)
def test_uav123_parts_share_a_directory(tmp_path, save, edition, frames, parts):
    write_images(tmp_path / "data_seq" / edition / "truck4", frames)
    for name, part in parts.items():
        save(tmp_path / "anno" / edition / f"{name}.txt", [BOX] * len(part))
        save(tmp_path / "anno" / edition / "att" / f"{name}.txt", [[0] * 12])
    save(tmp_path / "anno/UAV20L/truck4.txt", [BOX] * frames)

    found = find_by_name(tmp_path)

    assert {name: read_image_numbers(s) for name, s in found.items()} == {
        n: [*r] for n, r in parts.items()
    }
    assert list(found["truck4_2"].get_ground_truth(0)) == FROM_ONE
    for inside in ("data_seq", f"data_seq/{edition}/truck4", f"anno/{edition}"):
        assert list(find_by_name(tmp_path / inside)) == list(parts)
    assert list(find_by_name(tmp_path / "anno" / edition / "truck4_2.txt")) == ["truck4_2"]
    if edition == "UAV123":
        assert len(find_by_name(tmp_path / "anno/UAV20L")["truck4"]) == frames


def test_lasot_flag_files_mark_absence(tmp_path, save):
    directory = tmp_path / "cat/cat-1"
    write_images(directory / "img", 4)
    save(directory / "groundtruth.txt", [BOX, BOX, BOX, [5, 5, -1, -1]])
    (directory / "full_occlusion.txt").write_text("0,1,0,0")
    (directory / "out_of_view.txt").write_text("0,0,1,0")
    (directory / "nlp.txt").write_text("a cat")
    np.testing.assert_array_equal(
        find_by_name(tmp_path)["cat-1"].ground_truth, [FROM_ONE] + [[np.nan] * 4] * 3
    )
    (directory / "out_of_view.txt").write_text("0,0,1")
    with pytest.raises(ValueError, match=r"out_of_view\.txt has 3 flags for 4 labels"):
        find_by_name(tmp_path)


def test_got10k_layout_is_read_with_and_without_ground_truth(tmp_path, save):
    val, test = tmp_path / "val/GOT-10k_Val_000001", tmp_path / "test/GOT-10k_Test_000001"
    for directory, rows in ((val, 3), (test, 1)):
        write_images(directory, 3)
        save(directory / "groundtruth.txt", [BOX] * rows)
    save(val / "absence.label", [0, 1, 0])
    save(val / "cover.label", [8, 8, 0])

    found = find_by_name(tmp_path)

    assert found[val.name].visible.tolist() == [True, False, False]
    assert not found[test.name].has_ground_truth
    assert read_image_numbers(found[test.name]) == [1, 2, 3]
    assert list(found[test.name].get_ground_truth(0)) == FROM_ONE


def test_trackingnet_frames_are_in_numeric_order(tmp_path, save):
    write_images(tmp_path / "TRAIN_0/frames/abc_0", 11, "{}.png", first=0)
    save(tmp_path / "TRAIN_0/anno/abc_0.txt", [BOX] * 11)
    assert read_image_numbers(find_by_name(tmp_path)["abc_0"]) == list(range(11))


def test_custom_clips_are_paired_with_labels(tmp_path, make_clip, save):
    boxes = make_clip(tmp_path / "Gate.AVI", 3)
    save(tmp_path / "gate.CSV", boxes)
    write_images(tmp_path / "yard", 3, "{}.PNG")
    (tmp_path / "yard/._1.PNG").write_text("macOS")
    other = save(tmp_path / "yard/LABELS.TXT", [[np.nan] * 4, BOX, BOX])
    (tmp_path / "loop").symlink_to(tmp_path)

    found = find_by_name(tmp_path)

    assert list(found) == ["gate", "yard"]
    assert found["gate"].ground_truth.tolist() == boxes.tolist()
    assert read_image_numbers(found["yard"]) == [2, 3]
    assert list(find_by_name(tmp_path / "Gate.AVI")) == ["gate"]
    assert (
        list(
            find_by_name(tmp_path / "Gate.AVI", labels=other, origin=1)["gate"].get_ground_truth(0)
        )
        == FROM_ONE
    )
    assert not find_by_name(tmp_path / "Gate.AVI", box=Box(*BOX))["gate"].has_ground_truth


def test_duplicate_names_are_disambiguated(make_sequence):
    assert list(find_by_name(make_sequence("a/clip"), make_sequence("b/clip"))) == [
        "a/clip",
        "b/clip",
    ]


@pytest.mark.parametrize("video", [False, True])
@pytest.mark.parametrize("rows", [1, 11, 13])
def test_misaligned_labels_are_never_scored(make_sequence, save, video, rows):
    directory = make_sequence(video=video)
    save(directory / "labels.txt", [BOX] * rows)
    with pytest.raises(ValueError, match=rf"labels.txt has {rows} labels but .* has 12 frames"):
        list(find_by_name(directory)["clip"].read_frames())


def test_sequence_without_labels_or_frames_is_reported(make_sequence, tmp_path):
    make_sequence("good")
    (make_sequence("unlabelled") / "labels.txt").unlink()
    (make_sequence("empty", video=True) / "clip.avi").unlink()
    failures = []
    found = find_by_name(tmp_path / "set", tmp_path / "nowhere", on_failure=failures.append)
    assert list(found) == ["good"]
    reasons = " ".join(failure.reason for failure in failures)
    assert len(failures) == 3
    assert all(cause in reasons for cause in ("does not exist", "no video", "has no labels"))


def test_real_layouts_agree_with_their_re_encoded_copies(data):
    layouts, short = find_by_name(data / "layouts"), find_by_name(data / "short")
    assert (len(layouts), len(short), len(find_by_name(data / "tld"))) == (6, 30, 6)
    for name in ("bag", "book", "wakeboard10", "Jogging.1"):
        np.testing.assert_array_equal(
            layouts[name].ground_truth, short[name.split(".")[0]].ground_truth
        )


def test_mot_challenge_gives_one_sequence_per_id(tmp_path, save):
    write_images(tmp_path / "MOT17-02/img1", 4)
    rows = [[1, 7, *BOX, 1, 1, 0.5], [2, 7, *BOX, 1, 1, 0], [3, 7, *BOX, 1, 1, 1]]
    rows += [[2, 12, *BOX, 1, 1, 1], [1, 9, *BOX, 0, 7, 1]]
    save(tmp_path / "MOT17-02/gt/gt.txt", rows)
    for path in tmp_path, tmp_path / "MOT17-02/gt/gt.txt":
        found = find_by_name(path)
        assert list(found) == ["MOT17-02.7", "MOT17-02.12"]
        np.testing.assert_array_equal(
            found["MOT17-02.7"].ground_truth, [FROM_ONE, [np.nan] * 4, FROM_ONE]
        )
        assert read_image_numbers(found["MOT17-02.12"]) == [2, 3]


CORNERS = 'xtl="11" ytl="21" xbr="41" ybr="61"'


def test_cvat_tracks_with_frame_step(tmp_path):
    write_images(tmp_path / "images", 6, first=0)
    (tmp_path / "annotations.xml").write_text(f"""<annotations><meta><task>
        <start_frame>0</start_frame><stop_frame>5</stop_frame><frame_filter>step=2</frame_filter>
        </task></meta><track id="0" label="car"><box frame="0" outside="0" {CORNERS}/>
        <box frame="2" outside="1" {CORNERS}/><box frame="4" rotation="90" {CORNERS}/>
        </track></annotations>""")
    (sequence,) = find_by_name(tmp_path).values()
    assert np.flatnonzero(sequence.absent).tolist() == [2]
    assert sequence.ground_truth[sequence.visible] == pytest.approx(
        np.array([BOX, [6, 26, 40, 30]])
    )


def test_cvat_images_give_one_sequence_per_label(tmp_path):
    write_images(tmp_path / "clip", 3, first=0)
    boxes = f'<box label="cat" {CORNERS}/><box label="../dog" {CORNERS}/>'
    (tmp_path / "clip.xml").write_text(f'<annotations><image id="1">{boxes}</image></annotations>')
    found = find_by_name(tmp_path)
    assert {name: read_image_numbers(found[name]) for name in found} == {
        "clip.___dog": [1],
        "clip.cat": [1],
    }
    (tmp_path / "clip.xml").write_text("<annotations><image")
    with pytest.raises(ValueError, match=r"clip\.xml is not a valid CVAT export"):
        find_by_name(tmp_path)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("name", ["clip.avi", "clip"])
def test_sparse_labels_are_scored_on_labeled_frames_only(tmp_path, make_clip, name, first):
    class ScriptedTracker:
        """Wrong in every frame but 4, where it is exact, and 8, where it reports a loss."""

        def init(self, frame, box):
            self.index = 0

        def update(self, frame):
            self.index += 1
            return self.index != 8, BOX if self.index == 4 else (100, 100, 5, 5)

    make_clip(tmp_path / name, 12)
    rows = [f"{first},11,21,30,40", f"{first + 4},11,21,30,40", f"{first + 8},,,,"]
    (tmp_path / "clip.csv").write_text("\n".join(["frame,x,y,w,h", *rows]))
    (sequence,) = find_by_name(tmp_path / name).values()
    trajectory = run_tracker(ScriptedTracker(), sequence)
    metrics = compute_metrics(trajectory, sequence.ground_truth)
    expected = {"frames": 9, "auc": 20 / 21, "f50": 1, "ghost": 0, "returns": 0, "lt_precision": 1}
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    assert (
        sum(row.frames for row in compute_calibration([(trajectory, sequence.ground_truth)])) == 1
    )
