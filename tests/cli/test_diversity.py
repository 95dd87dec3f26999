import csv
import json

import cv2
import numpy as np
import pytest

from edgetrack.cli.main import main


@pytest.fixture(scope="module")
def clip(tmp_path_factory, make_clip):
    directory = tmp_path_factory.mktemp("set") / "=$square^$"
    np.savetxt(directory / "groundtruth.txt", make_clip(directory, 8), delimiter=",")
    return directory


@pytest.fixture
def rows(clip, capsys):
    def run(*options):
        assert main(["diversity", str(clip), "--jobs", "1", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)["rows"]

    return run


def test_diversity_defaults_to_published_parameters(rows, clip):
    [row] = rows("--seeds", "2")
    assert (row["sequence"], row["ferns"], row["depth"], row["threshold"]) == (
        clip.name,
        30,
        14,
        0.5,
    )
    assert all(0 < row[metric] <= 1 for metric in ("q", "q_good", "precision", "recall", "f"))
    assert row["q_sd"] > 0


def test_parameter_scores_same_alone_and_in_sweep(rows):
    swept = rows("--seeds", "1", "--ferns", "5,9", "--locality", "0,0.5")
    assert len(swept) == 4
    assert rows("--seeds", "1", "--ferns", "5", "--locality", "0.5") == [swept[1]]


def test_paper_option_writes_tables_and_plots(clip, tmp_path, capsys):
    assert main(["diversity", str(clip), "--seeds=1", "--paper", f"--out={tmp_path}"]) == 0
    assert "table1, by threshold" in capsys.readouterr().out
    with (tmp_path / "table2.csv").open() as file:
        table = list(csv.DictReader(file))
    assert [row["locality"] for row in table] == ["0.1", "0.3", "0.5", "0.7", "0.9"]
    assert table[0]["sequence"] == f"'{clip.name}"
    assert cv2.imread(str(tmp_path / "figure3.png")).std() > 10


def test_tracker_option_compares_views_in_pairs(rows):
    [row] = rows("--tracker", "colearn:labelled=1")
    pairs = [row[f"q {pair}"] for pair in ("colour/gradient", "colour/ferns", "gradient/ferns")]
    assert row["q"] == pytest.approx(np.mean(pairs), abs=0.05)
    assert row["precision gradient"] > 0.5


def test_invalid_sequence_does_not_affect_the_others(clip, tmp_path, make_clip, capsys):
    np.savetxt(tmp_path / "still" / "groundtruth.txt", make_clip(tmp_path / "still", 1))
    assert main(["diversity", str(tmp_path), str(clip), "--seeds=1", "--jobs=1"]) == 1
    output = capsys.readouterr()
    assert clip.name in output.out and "still" in output.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ferns=1"], "ferns must be"),
        (["--depth=17"], "depth must be"),
        (["--threshold=nan"], "threshold must be"),
        (["--tracker=default", "--paper"], "no option for ferns"),
    ],
)
def test_bad_options_get_one_line(clip, capsys, options, cause):
    assert main(["diversity", str(clip), *options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_labels_option_replaces_the_sequences_annotations(rows, clip, tmp_path):
    (tmp_path / "other.csv").write_text("100,70,30,30\n" * 8)
    assert rows("--seeds=1", f"--labels={clip}/groundtruth.txt") == rows("--seeds=1")
    assert rows("--seeds=1", f"--labels={tmp_path}/other.csv") != rows("--seeds=1")
