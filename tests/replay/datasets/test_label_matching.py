"""Which file is the ground truth, and which frame and pixel each of its boxes refers to."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.datasets.labels import read_annotations

NUMBERS = range(1, 13)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "images").mkdir()
    for number in NUMBERS:
        cv2.imwrite(str(tmp_path / f"images/{number}.jpg"), np.zeros((48, 64, 3), np.uint8))
    return tmp_path


def format_box(x, attributes=""):
    return f'<box label="cat" {attributes} xtl="{x}" ytl="2" xbr="{x + 10}" ybr="12"/>'


def write_cvat(directory, elements):
    (directory / "annotations.xml").write_text(f"<annotations>{''.join(elements)}</annotations>")


def write_cvat_images(directory, name="{}.jpg", size='width="64" height="48"'):
    write_cvat(
        directory,
        (
            f'<image id="{id}" name="{name.format(number)}" {size}>{format_box(number)}</image>'
            for id, number in enumerate(sorted(NUMBERS, key=str))
        ),
    )


def read_left_edges(path):
    (sequence,) = find_sequences([path])
    indices = np.flatnonzero(sequence.visible)
    return {sequence.get_frame_number(i): sequence.ground_truth[i, 0] for i in indices}


@pytest.mark.parametrize("name", ["{}.jpg", "task/{}.JPG", "task\\{}.png", "{}"])
def test_cvat_images_are_matched_by_name(directory, name):
    write_cvat_images(directory, name)
    assert read_left_edges(directory) == dict(enumerate(NUMBERS))


def test_cvat_images_without_directory_are_in_natural_order(directory):
    write_cvat_images(directory)
    boxes = read_annotations(directory / "annotations.xml").boxes_by_target["cat"]
    assert boxes[:, 0].tolist() == list(NUMBERS)


def test_label_of_absent_image_is_rejected(directory):
    write_cvat_images(directory)
    (directory / "images/7.jpg").rename(directory / "images/13.jpg")
    with pytest.raises(ValueError, match=r"the image '7\.jpg' is not in"):
        find_sequences([directory])


def test_csv_rows_are_matched_by_file_name(directory):
    (directory / "labels.csv").write_text("filename,x,y,w,h\n10.jpg,10,2,9,9\n3.jpg,3,2,9,9\n")
    assert read_left_edges(directory) == {2: 3, 9: 10}


def test_cvat_tracks_on_images_in_ambiguous_order_are_rejected(directory):
    track = '<track id="0">' + format_box(1, 'frame="1"') + "</track>"
    write_cvat(directory, ["<meta><task><mode>annotation</mode></task></meta>", track])
    with pytest.raises(ValueError, match="export it as 'CVAT for images'"):
        find_sequences([directory])


def test_cvat_tracks_are_matched_to_exported_part_of_video(directory):
    for number in NUMBERS:
        path = directory / f"images/{number}.jpg"
        path.rename(path.with_name(f"frame_{99 + number:06d}.jpg"))
    meta = "<meta><job><start_frame>100</start_frame><stop_frame>111</stop_frame></job></meta>"
    write_cvat(directory, [meta, '<track id="0">', format_box(5, 'frame="104"'), "</track>"])
    assert read_left_edges(directory) == {4: 5}


def test_cvat_labels_of_other_size_are_scaled_or_rejected(directory):
    write_cvat_images(directory, size='width="128" height="96"')
    assert read_left_edges(directory)[9] == 5
    write_cvat_images(directory, size='width="48" height="64"')
    with pytest.raises(ValueError, match=r"drawn on frames of 48x64, but .* are 64x48"):
        find_sequences([directory])


def test_cvat_labels_in_non_square_pixels_are_scaled(tmp_path):
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 25)
        stream.cctx.width, stream.cctx.height = 64, 48
        stream.cctx.sample_aspect_ratio = Fraction(2)
        container.mux(stream.encode(av.VideoFrame(64, 48, "yuv420p")) + stream.encode(None))
    size = "<original_size><width>64</width><height>48</height></original_size>"
    box = format_box(5, 'frame="0"')
    write_cvat(tmp_path, [f'<meta><task>{size}</task></meta><track id="0">{box}</track>'])
    assert find_sequences([tmp_path])[0].ground_truth.tolist() == [[10, 2, 20, 10]]


@pytest.mark.parametrize(
    "row", ['2,1,"1,112",9,25,30,1,1,1', "2;1;1.112;9;25;30;1;1;1", "1.000,2,5,9,25,30,1,1,1"]
)
def test_mot_cell_that_may_be_thousand_is_rejected(tmp_path, row):
    (tmp_path / "gt.txt").write_text(f"1,1,990,9,25,30,1,1,0.5\n{row}\n")
    with pytest.raises(ValueError, match=r"line 2: .* could be a thousand"):
        read_annotations(tmp_path / "gt.txt")


def test_mot_visibility_with_three_decimals_is_read(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,990,9,25,30,1,1,1.000\n")
    assert read_annotations(tmp_path / "gt.txt").boxes_by_target["1"][0, 0] == 990


@pytest.mark.parametrize("is_resaved", [False, True])
@pytest.mark.parametrize("option", ["--csv=gate.csv", "--mot=gate.txt", "--csv=labels.csv"])
def test_trajectory_is_labels_only_when_named(
    tmp_path, make_clip, edgetrack, monkeypatch, option, is_resaved
):
    monkeypatch.chdir(tmp_path)
    boxes = make_clip(tmp_path / "gate.avi", 6)
    assert edgetrack("track", "gate.avi", "--box=20,30,24,24", option)[0] == 0
    path = tmp_path / option.partition("=")[2]
    if is_resaved:
        path.write_text(path.read_text().upper().replace(",", ";").replace(".", ","))

    for searched_path in tmp_path, tmp_path / "gate.avi":
        with pytest.raises(ValueError, match="has no labels"):
            find_sequences([searched_path])
    assert len(find_sequences([path])[0]) == len(find_sequences(["gate.avi"], labels=path)[0]) == 6
    np.savetxt(tmp_path / "groundtruth.txt", boxes + 1, "%d", ",")
    assert find_sequences(["gate.avi"])[0].ground_truth.tolist() == (boxes + 1).tolist()
