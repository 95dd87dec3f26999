import csv
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import pytest

from edgetrack import Box
from edgetrack.cli.main import main
from tools.simulation.scene import SceneGenerator


class Clip(NamedTuple):
    path: Path
    boxes: list
    times: list


@pytest.fixture(scope="session")
def write_video():
    def write(path, images, times_ms=None):
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", 25, {"g": "12", "bf": "2", "crf": "14"})
            stream.cctx.height, stream.cctx.width = images[0].shape[:2]
            if times_ms:
                stream.cctx.time_base = Fraction(1, 1000)
            for index, image in enumerate(images):
                frame = av.VideoFrame.from_ndarray(image, "bgr24")
                frame.pts = times_ms[index] if times_ms else index
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return write


@pytest.fixture(scope="session")
def clip(tmp_path_factory, write_video):
    """60 frames of 320x240 at a variable rate. The target is absent from frame 48 on."""
    scene = SceneGenerator(0, (320, 240))
    boxes = [Box(40 + 3 * index, 80 + index, 40, 48) for index in range(48)] + [None] * 12
    times_ms = [40 * index + 60 * max(index - 30, 0) for index in range(60)]
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    write_video(path, list(map(scene.render_frame, boxes)), times_ms)
    return Clip(path, boxes, [time / 1000 for time in times_ms])


@pytest.fixture
def track(capsys):
    """Runs the command, and returns the rows of its CSV on stdout."""

    def run(*arguments):
        capsys.readouterr()
        assert main(["track", *map(str, arguments)]) == 0
        return list(csv.DictReader(capsys.readouterr().out.splitlines()))

    return run


@pytest.fixture(scope="session")
def get_box():
    return lambda row: Box(*(float(row[key]) for key in "xywh"))
