"""Times the default tracker stage by stage on the built-in scene."""

import cProfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.result import State
from edgetrack.models.siamese import SiameseNetwork
from edgetrack.sources.synthetic import SyntheticSequence
from edgetrack.tracking.default.appearance import AppearanceModel
from edgetrack.tracking.default.detector import Detector
from edgetrack.tracking.tracker import Tracker

STAGES: dict[str, Callable] = {
    "feature extraction": AppearanceModel.apply_filter,
    "online views": AppearanceModel.find_candidate,  # less the network, which it calls
    "network": SiameseNetwork.search,
    "box regression": AppearanceModel.regress_box,
    "detection": Detector.scan,
    "model update": AppearanceModel.update,
}
PHASES = {State.TRACKING: "tracking", State.LOST: "searching"}


def time_stages(size: tuple[int, int]) -> dict[str, dict[str, float]]:
    """For each phase, the milliseconds of each stage and of the whole frame.

    The profiler slows Python code, so whole frames are timed in a run without it.
    """
    states, seconds = [], defaultdict(list)
    for tracker, image in _play_scene(size):
        started = time.perf_counter()
        states.append(tracker.update(image).state)
        seconds[states[-1]].append(time.perf_counter() - started)
    profiles = {state: cProfile.Profile() for state in State}
    for state, (tracker, image) in zip(states, _play_scene(size), strict=True):
        profiles[state].runcall(tracker.update, image)
    return {phase: _summarize(profiles[state], seconds[state]) for state, phase in PHASES.items()}


def _play_scene(size: tuple[int, int]) -> Iterator[tuple[Tracker, Image]]:
    scene, tracker = SyntheticSequence(size), Tracker()
    tracker.init(scene.render_image(0), scene.get_ground_truth(0) or ())
    for index in range(1, 2 * len(scene)):
        yield tracker, scene.render_image(index)


def _get_profile_key(function: Callable) -> CodeType | str:
    return getattr(function, "__code__", repr(function))  # a compiled method has no code


def _summarize(profile: cProfile.Profile, seconds: list[float]) -> dict[str, float]:
    totals = {entry.code: entry.totaltime for entry in profile.getstats()}
    mean = 1000 * float(np.mean(seconds))
    scale = mean / totals[Tracker.update.__code__]
    stages = {
        stage: scale * totals.get(_get_profile_key(function), 0)
        for stage, function in STAGES.items()
    }
    stages["online views"] -= stages["network"]
    return stages | {
        "other": mean - sum(stages.values()),
        "mean frame": mean,
        "99th percentile": 1000 * float(np.percentile(seconds, 99)),
    }
