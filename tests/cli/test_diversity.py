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
def run_diversity(clip, capsys):
    def run(*options):
        assert main(["diversity", str(clip), "--jobs", "1", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)["rows"]

    return run


def test_diversity_defaults_to_published_parameters(run_diversity, clip):
    [row] = run_diversity("--seeds", "2")
    assert (row["sequence"], row["ferns"], row["depth"], row["threshold"]) == (
        clip.name,
        30,
        14,
        0.5,
    )
    assert all(0 < row[metric] <= 1 for metric in ("q", "q_good", "precision", "recall", "f"))
    assert row["q_sd"] > 0


def test_config_gives_same_metrics_alone_and_in_sweep(run_diversity):
    swept = run_diversity("--seeds", "1", "--ferns", "5,9", "--locality", "0,0.5")
    assert len(swept) == 4
    assert run_diversity("--seeds", "1", "--ferns", "5", "--locality", "0.5") == [swept[1]]


def test_paper_option_writes_tables_and_plots(clip, tmp_path, capsys):
    assert main(["diversity", str(clip), "--seeds=1", "--paper", f"--out={tmp_path}"]) == 0
    assert "table1, by threshold" in capsys.readouterr().out
    with (tmp_path / "table2.csv").open() as file:
        table = list(csv.DictReader(file))
    assert [row["locality"] for row in table] == ["0.1", "0.3", "0.5", "0.7", "0.9"]
    assert table[0]["sequence"] == f"'{clip.name}"
    assert cv2.imread(str(tmp_path / "figure3.png")).std() > 10


def test_tracker_option_compares_views_in_pairs(run_diversity):
    [row] = run_diversity("--tracker", "colearn:labelled=1")
    pairs = [row[f"q {pair}"] for pair in ("colour/gradient", "colour/ferns", "gradient/ferns")]
    assert row["q"] == pytest.approx(np.mean(pairs), abs=0.05)
    assert row["precision gradient"] > 0.5


def test_invalid_sequence_does_not_affect_other_sequences(clip, tmp_path, make_clip, capsys):
    np.savetxt(tmp_path / "still" / "groundtruth.txt", make_clip(tmp_path / "still", 1))
    assert main(["diversity", str(tmp_path), str(clip), "--seeds=1", "--jobs=1"]) == 1
    output = capsys.readouterr()
    assert (
        clip.name in output.out and "still: diversity needs at least 2 frames, not 1" in output.err
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ferns=1"], "ferns must be"),
        (["--depth=17"], "depth must be"),
        (["--threshold=nan"], "threshold must be"),
        (["--tracker=default", "--paper"], "cannot be combined with --paper"),
    ],
)
def test_invalid_option_gives_one_line_error(clip, capsys, options, cause):
    assert main(["diversity", str(clip), *options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_labels_option_replaces_ground_truth(run_diversity, clip, tmp_path):
    (tmp_path / "other.csv").write_text("100,70,30,30\n" * 8)
    assert run_diversity("--seeds=1", f"--labels={clip}/groundtruth.txt") == run_diversity(
        "--seeds=1"
    )
    assert run_diversity("--seeds=1", f"--labels={tmp_path}/other.csv") != run_diversity(
        "--seeds=1"
    )


def test_sparse_ground_truth_error_names_first_missing_frame(clip, tmp_path, capsys):
    (tmp_path / "sparse.csv").write_text(
        "frame,x,y,w,h\n0,20,30,24,24\n1,22,30,24,24\n7,34,30,24,24\n"
    )
    options = "--seeds=1", "--jobs=1", f"--labels={tmp_path}/sparse.csv"
    assert main(["diversity", str(clip), *options]) == 1
    assert "5 of 8 have none, the first at frame 2" in capsys.readouterr().err
