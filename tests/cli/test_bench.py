import json

import pytest

from edgetrack.cli import bench
from edgetrack.cli.main import main
from edgetrack.core import system_info as board


@pytest.fixture(autouse=True)
def small_and_warm(monkeypatch, tmp_path):
    monkeypatch.setattr(bench, "SIZES", [(320, 240)])
    monkeypatch.setattr(board, "THERMAL_ZONE_PATH", tmp_path / "temp")
    board.THERMAL_ZONE_PATH.write_text("51200\n")


def test_each_stage_is_counted_in_its_own_phase(capsys):
    assert main(["bench", "--json"]) == 0
    times = json.loads(capsys.readouterr().out)["ms"]["320x240"]
    assert min(times["tracking"].values()) > 0  # "other" is negative if stages overlap
    assert times["searching"]["detection"] > 0
    assert times["searching"]["model update"] == 0


def test_tables_name_the_board(capsys):
    assert main(["bench"]) == 0
    assert "51 C before" in capsys.readouterr().out
