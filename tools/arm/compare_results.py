"""Show that the tracker gives the same results on two machines, up to rounding.

    compare_results.py record DIRECTORY     # stores frames, and this machine's results
    compare_results.py compare DIRECTORY    # tracks the same pixels, and compares

CPUs order their sums differently, and learning feeds on its own results. So single steps must agree
closely, and a whole run about as well as two on one machine whose first boxes differ by 2e-5 px.
"""

import json
import platform
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgetrack import Tracker
from edgetrack.sources.synthetic import SyntheticSequence

MAX_STEP_PIXELS = 0.05
PERTURBATIONS = [-2e-5, -1e-5, 1e-5, 2e-5]  # pixels


class Difference(NamedTuple):
    states: int
    pixels: float
    confidence: float

    @classmethod
    def between(cls, ours, theirs):
        pairs = list(zip(ours, theirs, strict=True))
        return cls(
            sum(a[0] != b[0] for a, b in pairs),
            max(np.abs(np.subtract(a[1], b[1])).max() for a, b in pairs if a[1] and b[1]),
            max(abs(a[2] - b[2]) for a, b in pairs),
        )

    def __str__(self):
        return f"{self.states} states, {self.pixels:.4f} px, {self.confidence:.4f} of confidence"


def track_frames(frames, start=0, stop=None, perturbation=0.0):
    x, y, width, height = SyntheticSequence().get_ground_truth(start)
    tracker = Tracker()
    tracker.init(frames[start], (x + perturbation, y, width, height))
    results = map(tracker.update, frames[start + 1 : stop])
    return [(result.state, result.box, float(result.confidence)) for result in results]


def track_single_steps(frames):
    return [track_frames(frames, start, start + 2)[0] for start in range(0, 80, 8)]


def record_results(directory):
    frames = np.stack(list(SyntheticSequence()))
    np.save(directory / "frames.npy", frames)
    run = track_frames(frames)
    perturbed = [
        Difference.between(track_frames(frames, perturbation=perturbation), run)
        for perturbation in PERTURBATIONS
    ]
    noise = list(map(max, *perturbed))
    (directory / "results.json").write_text(json.dumps([track_single_steps(frames), run, noise]))


def compare_results(directory):
    their_steps, their_run, noise = json.loads((directory / "results.json").read_text())
    frames = np.load(directory / "frames.npy", mmap_mode="r")
    steps = Difference.between(track_single_steps(frames), their_steps)
    run = Difference.between(track_frames(frames), their_run)
    print(f"The largest differences on {platform.machine()}")
    print(f"  in {len(their_steps)} single steps: {steps}")
    print(f"  in a run of {len(their_run)} frames: {run}")
    print(f"and on the first machine, from a perturbation of the first box: {Difference(*noise)}")
    if steps.states or steps.pixels > MAX_STEP_PIXELS or np.greater(run, 2 * np.array(noise)).any():
        sys.exit(f"A step may differ by {MAX_STEP_PIXELS} px, and a run by twice the last line.")


if __name__ == "__main__":
    {"record": record_results, "compare": compare_results}[sys.argv[1]](Path(sys.argv[2]))
