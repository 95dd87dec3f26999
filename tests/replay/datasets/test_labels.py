import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgetrack.replay.datasets.labels import read_boxes, read_values
from edgetrack.replay.datasets.vot import read_vot_binary

NAN = [np.nan] * 4
CLEAN = "10.5,20,30,40\nNaN,NaN,NaN,NaN\n12,22,32,42\n"
BOXES = [[10.5, 20, 30, 40], NAN, [12, 22, 32, 42]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "labels.txt").write_bytes(text.encode())
        return read_boxes(tmp_path / "labels.txt", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in ("\t", " ", ";", " , ", "   ")),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("10.5", '"10,5"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        "Gate camera, take 2\n\nX,Y,Width (px),Height (px)\n" + CLEAN,
        "Box by the yard\nx,y,Breite,Höhe\n" + CLEAN,
        "bb_left,bb_top,bb_width,bb_height\n" + CLEAN,
        "# x y w h\n" + CLEAN + "# checked\n",
        ",10.5,20,30,40\n,0,0,0,0\n,12,22,32,42",
        "10.5\t20,30 40\n0\n12,22\t32,42",
        "10.5,20,30,40\n5,5,-1,-1\n12,22,32,42",
        "frame,h,w,y,x,note\n1,40,30,20,10.5,a b\n2,,,,,gone\n3,42,32,22,12",
        "x1,y1,x2,y2\n10.5,20,40.5,60\nnan\n12,22,44,64",
        "l,t,r,b\n10.5,20,40.5,60\nnan\n12,22,44,64",
        "# l t r b\n10.5 20 40.5 60\nnan\n12 22 44 64",
        "t,x,y,w,h,x2,y2\n0,10.5,20,30,40,40.5,60\n0.1,,,,,,\n0.2,12,22,32,42,44,64",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n10.jpg,360,240,cat,12,22,44,64\n"
        "1.jpg,360,240,cat,10.5,20,40.5,60\n2.jpg,360,240,,,,,",
        'frame,id,name,x,y,w,h\n2,1,"cam 2, left",12,22,32,42\n0,1,cam 2,10.5,20,30,40\n1,1,a,,,,',
        "My first test clip\n# checked by eye, twice\n" + CLEAN,
        "cx,cy,w,h\n25.5,40,30,40\nnan\n28,43,32,42",
        "10.5,30,20,20,40.5,50,30,60\n0\n12,22,44,22,44,64,12,64",
    ],
)
def test_file_variant_gives_same_boxes(read, text):
    np.testing.assert_array_equal(read(text), BOXES)


def test_three_decimals_are_a_fraction_where_other_numbers_show_it(read):
    assert read("1,026;2;3;4\n22,5;2;3;4")[:, 0].tolist() == [1.026, 22.5]


@pytest.mark.parametrize("header", ["", "x1,y1,x2,y2\n"])
def test_inclusive_corners_from_one(read, header):
    assert read(header + "1,1,10,20", origin=1, corners=True).tolist() == [[0, 0, 10, 20]]


@pytest.mark.parametrize("seed", range(20))
def test_mask_gives_its_bounding_box(read, seed):
    mask = np.random.default_rng(seed).random((5, 7)) < 0.1
    mask[seed % 5, seed % 7] = True
    runs = np.diff(np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)), prepend=0)
    ys, xs = np.nonzero(mask)
    box = [100 + xs.min(), 50 + ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]
    assert read("m100,50,7,5," + ",".join(map(str, runs))).tolist() == [box]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4\n\n1,2,3\n", "line 3: 3 numbers"),
        ("1,2,3,4,5\n", "line 1: 5 numbers"),
        ("1O,2,3,4\n1,2,3,4", "line 1: '1o'"),
        ("#DIV/0!,2,3,4\n1,2,3,4", "line 1: '#div/0!'"),
        ("1,2,3,4\n1,nan,3,4", "line 2: only part"),
        ("1,2,3,4\n1,,3,4", "line 2: a cell is empty"),
        ("1,2,3,1e400", "line 1: '1e400'"),
        ("1,5 2,5 3,5 4,5", "line 1: these could be four decimals or four points"),
        ("1,5,6,7,8,1\n2,5,6,7,8,1\n3,5,6,7,8,1", "line 1: 6 numbers"),
        ("frame,x,y,w,h\n1,5,6,7,8\n3,5,6,7,8", "a row for every frame"),
        ("frame,x,y,w,h\n10,5,6,7,8\n20,5,6,7,8", "could count from 0 or from 1"),
        ("frame,x,y,w,h\n0,5,6,7,8\n0,5,6,7,8", "two boxes for one target"),
        ("frame,x,y,w,h\n0,5,6,7,8\n999999999,5,6,7,8", "must be at most"),
        ("frame,x,y,w,h\n0.5,5,6,7,8", "line 2: frame 0.5 is not"),
        ("x,y,w,h\n0,5,6,7,8", "line 2: 5 cells are under 4 columns"),
        ("x,y,w,h,x1,y1\n1,2,3,4,4,6", "line 1: the columns x and x1 could both be x"),
        ("x,y,w,h,x2,y2\n1,2,360,240,4,6", "line 2: .* give different boxes"),
        ("time,pos_x,pos_y,width,height,score\n0,1,2,3,4,1", "line 1: these columns are unknown"),
        ("x,y,x_end,y_end\n1,2,3,4", "line 1: these columns are unknown"),
        ("# row col height width\n1 2 3 4", "line 1: these columns are unknown"),
        ("200,150,30,50,0.9,0", "line 1: 6 numbers"),
        ("200,150,30,50,0.9,0,1,1", "line 1: 8 numbers"),
        ("200,150,30,50,9,0,1,1,0,0\n90,150,30,50,9,0,1,1,0,0", "line 1: 10 numbers"),
        ('22.5,2,3,4\n"1,026",2,3,4', "line 2: 1,026 could be a thousand"),
        ("22,5;2;3;4\n1.026;2;3;4", "line 2: 1.026 could be a thousand"),
        ("x0,y0,x1,y1\n1,2,3,4", "line 1: the columns x0 and x1"),
        ("mid_x,mid_y,w,h\n1,2,3,4", "line 1: these columns are unknown"),
        ("m0,0,2,2,1,9", "line 1: the mask's runs overflow"),
        ("x,y,w,h\n", "contains no boxes"),
        ("1\0,\0002\0", "not UTF-8"),
    ],
)
def test_ambiguous_file_is_rejected_with_cause(read, text, message):
    with pytest.raises(ValueError, match=f"labels.txt.*{message}"):
        read(text)


def test_possible_corners_need_header_without_known_layout(read):
    with pytest.raises(ValueError, match="sizes or corners"):
        read("10,10,40,40", corners=None)
    assert read("x,y,w,h\n10,10,40,40", corners=None).tolist() == [[10, 10, 40, 40]]
    assert read("50,10,40,40", corners=None).tolist() == [[50, 10, 40, 40]]


def test_random_text_gives_boxes_or_error_with_file_name(read):
    rng = np.random.default_rng(0)
    pieces = [*'0123,,,,;\t \n\n.-e#"', "nan", "m1", "x,y,w,h\n", "1,2,3,4\n", "9" * 30]
    for _ in range(500):
        try:
            boxes = read("".join(rng.choice(pieces, rng.integers(1, 14))))
        except ValueError as error:
            assert "labels.txt" in str(error)
        else:
            assert all(np.isnan(row).all() or (row[2:] > 0).all() for row in boxes)


def test_read_vot_binary_gives_boxes(tmp_path):
    data = struct.pack("<hI BI B4f", 1, 4, 0, 1, 1, 1, 2, 3, 4)
    data += struct.pack("<BH6f BhhHHH2H", 2, 3, 1, 2, 4, 2, 4, 6, 3, 1, 2, 3, 4, 2, 0, 12)
    (path := tmp_path / "a_001.bin").write_bytes(data)
    np.testing.assert_array_equal(read_vot_binary(path), [NAN] + [[1, 2, 3, 4]] * 3)
    path.write_bytes(data[:-1])
    with pytest.raises(ValueError, match="region 4"):
        read_vot_binary(path)


@pytest.mark.parametrize("text", ["0,1,0", "0\n1\n0\n", "0 1 0\r\n"])
def test_flags_are_read_from_one_line_or_many(tmp_path, text):
    (tmp_path / "flags").write_text(text)
    assert read_values(tmp_path / "flags").tolist() == [0, 1, 0]


CELLS = st.sampled_from(
    ["0", "7", "-3", "25.5", "1.026", "12.026", "5e-05", "NaN", "2e9", "1.", ""]
)
ROWS = st.tuples(st.sampled_from(",\t "), st.lists(CELLS, min_size=4, max_size=4))


@given(st.lists(ROWS, min_size=1, max_size=2), st.sampled_from(["\n", "\r\n"]))
def test_fast_path_agrees_with_the_general_parser(tmp_path_factory, rows, line_end):
    def read_outcome(text):
        (path := tmp_path_factory.getbasetemp() / "labels.txt").write_bytes(text.encode())
        try:
            return repr(read_boxes(path).tolist())
        except ValueError as error:
            return str(error)

    text = "".join(separator.join(cells) + line_end for separator, cells in rows)
    assert read_outcome(text) == read_outcome(text + "# a comment disables the fast path")
