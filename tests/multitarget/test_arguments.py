"""The Python interface rejects what the daemon rejects, before it changes anything."""

import math

import numpy as np
import pytest

from edgetrack import CameraModel, Client, MultiTracker, Tracker, TrackingConfig
from edgetrack.daemon.settings import load_settings

BOX = (100, 80, 40, 40)
TRIANGLE = [[0, 0], [90, 0], [0, 90]]


@pytest.mark.parametrize(
    "settings",
    [
        {"acquire_count": -1},
        {"acquire_count": 1.5},
        {"acquire": "moton"},
        {"acquire_min_size": math.nan},
        {"acquire_min_size": 9, "acquire_max_size": 8},
        {"history_mb": 0},
        {"tracker": "best"},
        {"tracker_settings": {"seed": -1}},
        {"tracker_settings": {"seed": "one"}},
        {"tracker_settings": {"name": "tld"}},
        {"tracker": "colearn", "tracker_settings": {"k": "four"}},
        {"zones": {"door": TRIANGLE * 54}},
        {"zones": {"": TRIANGLE}},
        {"ignore_zones": ["road"]},
    ],
    ids=str,
)
def test_tracking_config_raises_the_daemons_error(settings):
    with pytest.raises(ValueError) as expected:
        load_settings(None, {"source": "demo", **settings})
    with pytest.raises(ValueError) as actual:
        TrackingConfig(**settings)
    assert str(actual.value) == str(expected.value)


def test_tracking_config_normalizes_values_as_the_daemon_does():
    settings = {"zones": {"door": np.array(TRIANGLE)}, "ignore_zones": "door", "acquire": "Motion"}
    config = TrackingConfig(**settings)
    assert config == load_settings(None, {"source": "demo", **settings}).tracking_config
    assert (config.ignore_zones, config.acquire) == (("door",), "motion")


def test_rejected_calls_leave_the_results_unchanged(make_frame):
    images = [make_frame(index, (1, (100 + index, 80, 40, 40))).image for index in range(4)]
    targets, reference = MultiTracker(), MultiTracker()
    for each in targets, reference:
        each.update(images[0])
        each.add_target(BOX)
    data = targets.save_target(1)
    for call, cause in [
        (lambda: targets.compensate_motion(math.nan, 0), "dx: nan"),
        (lambda: targets.compensate_motion(5, 1e300), "dy: 1e"),
        (lambda: targets.compensate_motion(5, None), "dy: expected a number"),
        (lambda: targets.add_target(BOX, id=-3), "id: -3"),
        (lambda: targets.add_target(BOX, id=1.5), "id: expected an integer"),
        (lambda: targets.add_target(BOX, id=1, name="a\nb"), "name: .* U\\+000A"),
        (lambda: targets.add_target(BOX, frame=math.nan), "frame: nan"),
        (lambda: targets.load_target(data, name="x" * 65), "name: .* not 65"),
        (lambda: targets.load_target("cat.target"), "bytes of a saved target"),
        (lambda: targets.rename_target(1, 7), "name: expected a line of text"),
        (lambda: targets.rename_target(None, "cat"), "id: expected a number"),
        (lambda: targets.remove_targets(1, [2]), "id: expected a number"),
        (lambda: targets.update(images[1], time=math.inf), "time: inf"),
        (lambda: MultiTracker(thread_count=-1), "thread_count: -1"),
        (lambda: MultiTracker({"acquire": "motion"}), "TrackingConfig"),
        (lambda: MultiTracker(camera_model=62), "CameraModel"),
        (lambda: CameraModel.from_fov(180), "fov: 180"),
        (lambda: Tracker().avoid(None), "list of boxes"),
        (lambda: Client(timeout=math.nan), "timeout: nan"),
        (lambda: Client().set_zone("door", np.tile(TRIANGLE, (99, 1)) / 7), "points .* not 297"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert list(map(targets.update, images[1:])) == list(map(reference.update, images[1:]))
    assert targets.add_target(BOX).id == 2
