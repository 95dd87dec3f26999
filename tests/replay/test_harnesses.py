import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.variants import make_variant


def test_got10k_runs_tracker_and_agrees_on_result_files(tmp_path, make_clip, save, replay):
    experiments = pytest.importorskip("got10k.experiments")
    from edgetrack.replay.harnesses.got10k import Got10kTracker

    names = ["GOT-10k_Val_000001", "GOT-10k_Val_000002"]
    for name, count in zip(names, (10, 25), strict=True):
        directory = tmp_path / "val" / name
        ground_truth = make_clip(directory, count) + np.arange(count)[:, None] % 5 + [1, 1, 0, 0]
        save(directory / "groundtruth.txt", ground_truth)
        make_occluded_variant = np.arange(count) == 4
        for flag, values in {
            "absence": make_occluded_variant,
            "cover": 8 * ~make_occluded_variant,
            "cut_by_image": make_occluded_variant,
        }.items():
            save(directory / f"{flag}.label", values)
        (directory / "meta_info.ini").write_text("[METAINFO]\nresolution: (160, 120)")
    (tmp_path / "val/list.txt").write_text("\n".join(names))
    experiment = experiments.ExperimentGOT10k(
        tmp_path, "val", tmp_path / "results", tmp_path / "reports"
    )
    experiment.plot_curves = lambda *_: None
    results = tmp_path / "results/GOT-10k"

    experiment.run(Got10kTracker())
    ours = replay(tmp_path / "val", "--output", results)[1]["mean"]["ao"]
    theirs = replay(tmp_path / "val", "--results", results / "edgetrack-default")[1]["mean"]["ao"]
    report = experiment.report(["edgetrack-default", "default"])

    assert report["default"]["overall"]["ao"] == pytest.approx(ours)
    assert report["edgetrack-default"]["overall"]["ao"] == pytest.approx(theirs)
    assert theirs == pytest.approx(ours, abs=0.01)
    assert ours > 0.5


STACK = """
title: Local
experiments:
  longterm:
    type: unsupervised
    repetitions: 1
    analyses:
      - type: average_tpr
        name: average_tpr
"""
# The toolkit's own command, less its look on the internet for a newer release.
VOT = "import vot.utilities.cli as cli; cli.check_updates = lambda: (False, None); cli.main()"


def test_vot_toolkit_runs_tracker_and_agrees_on_scores(tmp_path, make_sequence, save, replay):
    if not (python := os.environ.get("EDGETRACK_VOT_PYTHON")):
        pytest.skip("set EDGETRACK_VOT_PYTHON to the Python of an environment with vot-toolkit")
    (source,) = make_variant(find_sequences([make_sequence(count=150)])[0], "hidden")
    directory = tmp_path / "sequences/hide"
    save(directory / "groundtruth.txt", source.ground_truth)
    (directory / "color").mkdir()
    for number, frame in enumerate(source.read_frames(), 1):
        cv2.imwrite(str(directory / f"color/{number:08d}.jpg"), frame)
    command = f"{sys.executable} -m edgetrack.replay.harnesses.vot"
    for name, text in {
        "sequences/hide/sequence": "channels.color=color/%08d.jpg\nformat=default\nfps=30\n",
        "sequences/list.txt": "hide\n",
        "stack.yaml": STACK,
        "config.yaml": "registry: [./trackers.ini]\nstack: ./stack.yaml\n",
        "trackers.ini": f"[edgetrack]\nprotocol = trax\ncommand = {command}\n",
    }.items():
        (tmp_path / name).write_text(text)

    for arguments in (["evaluate"], ["analysis", "--format=json", "--name=scores"]):
        subprocess.run([python, "-c", VOT, *arguments, "edgetrack"], cwd=tmp_path, check=True)

    ran = replay(directory)[1]["mean"]
    read = replay(directory, "--results", tmp_path / "results/edgetrack/longterm")[1]["mean"]
    report = json.loads((tmp_path / "analysis/scores.json").read_text())
    precision, recall, f = np.ravel(report["results"]["longterm"]["results"])
    assert read["auc"] == pytest.approx(ran["auc"], abs=0.002)
    # The toolkit rounds boxes to whole pixels.
    scores = ran["lt_precision"], ran["lt_recall"], ran["lt_f"]
    assert (precision, recall, f) == pytest.approx(scores, abs=0.05)
    assert f > 0.3
