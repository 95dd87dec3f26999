"""`edgetrack replay`, from arguments to files."""

import csv
import json
import re
import shutil

import numpy as np
import pytest

from edgetrack.cli.main import main
from edgetrack.imaging.drawing import VideoWriter
from edgetrack.sources.video_reader import VideoReader


def test_invalid_sequence_does_not_affect_the_others(make_sequence, replay, tmp_path):
    make_sequence("good")
    (make_sequence("typo") / "labels.txt").write_text("1,2,3\n")
    (make_sequence("torn", video=True) / "clip.avi").write_text("not a video")

    status, out, err = replay(tmp_path / "set")

    assert status == 1
    assert [row["name"] for row in out["sequences"]] == ["good"]
    assert out["mean"]["auc"] > 0.7
    assert (out["mean"]["f50"], out["mean"]["ghost"]) == (1, None)
    assert {failure["name"] for failure in out["failures"]} == {"typo", "torn"}
    assert len(err.splitlines()) == 2


def test_table_has_row_for_each_run_and_for_means(make_sequence, capsys):
    paths = [str(make_sequence(name)) for name in "ab"]
    assert (
        main(["replay", *paths, "--jobs=1", "--tracker=default", "--tracker=default:seed=1"]) == 0
    )
    metrics, differences = capsys.readouterr().out.split("\n\n")
    head, *rows = (line.split() for line in metrics.splitlines())
    assert differences.splitlines()[1].startswith("default:seed=1 - default")
    assert head[:4] == ["sequence", "tracker", "frames", "AUC"]
    assert [row[0] for row in rows] == ["a", "a", "b", "b", "mean", "mean"]


def test_results_score_the_same_when_read_back(make_sequence, replay, tmp_path):
    directory = make_sequence(count=150)
    (directory / "labels.txt").rename(directory / "groundtruth_rect.txt")
    options = directory, "--variant=hidden", "--variant=late", "--variant=reversed"
    ran = replay(*options, "--output", tmp_path / "out")[1]
    read = replay(*options, "--results", tmp_path / "out/default")[1]
    assert ran["sequences"][0]["lost"] > 0
    assert read["sequences"] == [pytest.approx(row, abs=1e-3) for row in ran["sequences"]]
    first = (tmp_path / "out/default/clip@hidden.txt").read_text().split()[0]
    assert first == "20,30,24,24"  # as in the labels, which count from 1


def test_another_trackers_files_are_compared_on_common_sequences(make_sequence, replay, tmp_path):
    (tmp_path / "theirs").mkdir()
    shutil.copy(make_sequence("a") / "labels.txt", tmp_path / "theirs/a.txt")
    make_sequence("b")
    (tmp_path / "theirs/b.txt").write_text("1,2,3,4\n" * 11)

    status, out, err = replay(
        tmp_path / "set", "--tracker=default", "--results", tmp_path / "theirs"
    )

    assert status == 1
    assert "b.txt has 11 rows for 12 frames" in err
    assert out["means"]["theirs"]["auc"] == pytest.approx(20 / 21)
    assert out["means"]["default"]["frames"] == 12


def test_unannotated_clip_gives_boxes_and_video(make_clip, replay, tmp_path):
    boxes = make_clip(tmp_path / "gate.avi")
    video_exporter = tmp_path / "film.mp4"
    options = "--box=20,30,24,24", "--output", tmp_path, "--video", video_exporter, "--maps"
    status, out, _ = replay(tmp_path / "gate.avi", *options, "--report", tmp_path / "r.html")
    assert (status, out["sequences"][0]["frames"], out["mean"]) == (0, 12, {})
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "default/gate.txt", delimiter=","), boxes, atol=4
    )
    frames = list(VideoReader(video_exporter))
    assert len(frames) == 12
    assert frames[-1][510:640].max() > 100  # the maps


def test_baseline_reports_accuracy_regressions(make_sequence, replay, tmp_path):
    paths = make_sequence("a"), make_sequence("b")
    earlier = replay(*paths)[1]
    earlier["sequences"][0]["auc"] += 0.01
    earlier["sequences"][1]["auc"] += 0.05
    baseline = tmp_path / "baseline.json"
    baseline.write_text(json.dumps(earlier))

    status, _, err = replay(*paths, "--baseline", baseline)

    assert status == 1
    assert "b: auc went from" in err
    assert "a: auc" not in err
    assert replay(*paths, "--baseline", baseline, "--tolerance=0.06")[0] == 0
    assert "new: " in replay(make_sequence("new"), "--baseline", baseline)[2]


def test_baseline_reports_diversity_regressions(make_sequence, capsys, tmp_path):
    command = ["diversity", str(make_sequence()), "--seeds=1", "--ferns=5,10", "--jobs=1", "--json"]
    main(command)
    earlier = json.loads(capsys.readouterr().out)
    earlier["rows"][0]["q"] += 0.1
    earlier["rows"][1]["q"] -= 0.1
    (baseline := tmp_path / "baseline.json").write_text(json.dumps(earlier))

    assert main([*command, "--baseline", str(baseline)]) == 1

    err = capsys.readouterr().err
    assert "clip ferns=10: q went from" in err
    assert "ferns=5" not in err


def test_high_latency_drops_frames_and_lowers_auc(make_sequence, replay):
    directory = make_sequence()
    mean = replay(directory, "--realtime=30", "--slowdown=1e6")[1]["mean"]
    assert mean["dropped"] == 10 / 12
    assert mean["auc"] < replay(directory)[1]["mean"]["auc"] - 0.2


def test_csv_escapes_formulas(make_sequence, replay, tmp_path):
    replay(make_sequence('=SUM(1,"2")'), "--csv", tmp_path / "scores.csv")
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert (row["name"], row["frames"]) == ('\'=SUM(1,"2")', "12")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--tracker=best"], "no tracker is called 'best'"),
        (["--tracker=default:depth=3"], "no setting 'depth'"),
        (["--tracker=default:seed"], "KEY=NUMBER"),
        (["--box=1,2,3"], "four numbers"),
        (["--box=900,900,5,5"], "outside the 160x120 frame"),
        (["--maps"], "--maps needs --video"),
        (["--variant=hidden"], "no sequence suits"),
        (["--video=clip.avi"], "clip.avi is an input"),
        (["--csv=labels.txt"], "labels.txt is an input"),
        (["--video=x.gif"], "ends in one of"),
        (["--baseline=labels.txt"], "is not JSON"),
        (["--results=nowhere"], "not a directory"),
        (["--labels=nowhere.txt"], "nowhere.txt"),
    ],
)
def test_bad_input_gets_one_line(make_sequence, replay, monkeypatch, options, cause):
    monkeypatch.chdir(make_sequence(video=True))
    status, _, err = replay(".", *options)
    assert (status, len(err.splitlines())) == (1, 1)
    assert cause in err


@pytest.mark.parametrize(
    "options",
    [
        "replay --results=out/default --tracker=default --output=out",
        "replay --results=out/default --csv=out/default/lost/clip_lost.txt",
        "replay --baseline=out/diversity.json --report=out/diversity.json",
        "replay --csv=set/clip/img/0003.jpg",
        "replay --csv=link.csv",
        "replay --csv=out/diversity.json --report=out/../out/diversity.json",
        "diversity --baseline=out/diversity.json --out=out",
    ],
)
def test_no_output_overwrites_an_input(
    make_sequence, replay, tmp_path, monkeypatch, capsys, options
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.csv").hardlink_to(make_sequence() / "labels.txt")
    summary = replay("set", "--output=out")[1]
    (tmp_path / "out/diversity.json").write_text(json.dumps(summary | {"rows": []}))
    contents = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    assert main([*options.split(), "set", "--jobs=1"]) == 1

    assert re.search("is an input|two outputs", capsys.readouterr().err)
    assert contents == {path: path.read_bytes() for path in contents}


def test_pytracking_result_tree_is_scored(make_sequence, replay, tmp_path):
    (results := tmp_path / "dimp50_000").mkdir()
    for name, suffix, stem, skipped_count in [
        ("Human4", ".2", "Human4_2", 0),
        ("Tiger1", "", "Tiger1", 5),
    ]:
        path = make_sequence(name) / "labels.txt"
        boxes = np.loadtxt(path, delimiter=",")[skipped_count:]
        path.rename(path.with_name(f"groundtruth_rect{suffix}.txt"))
        np.savetxt(results / f"{stem}.txt", boxes, "%d", "\t")
        np.savetxt(results / f"{stem}_time.txt", np.full(len(boxes), 0.02), "%f")
    (tmp_path / "set/Human4/groundtruth_rect.1.txt").touch()

    status, summary, _ = replay(tmp_path / "set", "--results", results, "--tracker=default")

    assert (status, [row["frames"] for row in summary["sequences"]]) == (0, [12, 12, 7, 7])
    means = summary["means"]["dimp50_000"]
    assert (means["auc"], means["ms"]) == pytest.approx((20 / 21, 20))


@pytest.mark.parametrize(
    ("variant", "expected"), [("plain", [0, 0.1, 0.5, 0.52]), ("reversed", [0, 0.02, 0.42, 0.52])]
)
def test_video_keeps_timestamps_of_variable_frame_rate(replay, save, tmp_path, variant, expected):
    with VideoWriter(tmp_path / "phone.mp4", 30) as writer:
        for time in 0, 0.1, 0.5, 0.52:
            writer.write(np.zeros((64, 64, 3), np.uint8), time)
    save(tmp_path / "phone.txt", [[9, 9, 20, 20]] * 4)
    output_path = tmp_path / "output.mp4"
    assert replay(tmp_path / "phone.mp4", "--variant", variant, "--video", output_path)[0] == 0
    assert VideoReader(output_path).read_timestamps() == pytest.approx(expected)


def test_cached_result_repeats_warning_of_damage(make_sequence, replay, caplog):
    directory = make_sequence()
    (directory / "img/0004.jpg").write_text("damaged")
    replay(directory)
    caplog.clear()
    assert "1 of 1 results are from the cache" in replay(directory)[2]
    assert "skipped 1 damaged frame(s), the first at index 3" in caplog.text


def test_fps_gives_rate_of_video_of_images(make_sequence, replay, tmp_path):
    assert replay(make_sequence(), "--fps=2", "--video", tmp_path / "out.mp4")[0] == 0
    assert VideoReader(tmp_path / "out.mp4").read_timestamps()[-1] == pytest.approx(5.5)
