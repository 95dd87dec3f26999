"""Show that the tracker gives the same results on two machines, up to rounding.

    compare_results.py record DIRECTORY     # stores frames, and this machine's results
    compare_results.py compare DIRECTORY    # tracks the same pixels, and compares

CPUs sum in different orders, and model updates amplify the rounding error. So single steps must
agree closely, and a whole run about as well as two runs whose first boxes differ by 2e-5 px.
"""

import json
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgetrack import Tracker
from edgetrack.core.array_types import Image
from edgetrack.sources.synthetic import SyntheticSequence

MAX_STEP_PIXELS = 0.05
PERTURBATIONS = [-2e-5, -1e-5, 1e-5, 2e-5]  # pixels

Run = Sequence[Sequence[Any]]  # each frame's state, box and confidence


class Difference(NamedTuple):
    state_count: int
    pixels: float
    confidence: float

    @classmethod
    def from_runs(cls, first: Run, second: Run) -> "Difference":
        pairs = list(zip(first, second, strict=True))
        return cls(
            sum(a[0] != b[0] for a, b in pairs),
            max(np.abs(np.subtract(a[1], b[1])).max() for a, b in pairs if a[1] and b[1]),
            max(abs(a[2] - b[2]) for a, b in pairs),
        )

    def __str__(self) -> str:
        return (
            f"{self.state_count} states, {self.pixels:.4f} px, {self.confidence:.4f} of confidence"
        )


def track_frames(
    frames: Image, start: int = 0, stop: int | None = None, perturbation: float = 0.0
) -> Run:
    box = SyntheticSequence().get_ground_truth(start)
    assert box, f"the target is absent in frame {start}"
    tracker = Tracker()
    tracker.init(frames[start], box.translate(perturbation, 0))
    results = map(tracker.update, frames[start + 1 : stop])
    return [(result.state, result.box, float(result.confidence)) for result in results]


def track_single_steps(frames: Image) -> Run:
    return [track_frames(frames, start, start + 2)[0] for start in range(0, 80, 8)]


def record_results(directory: Path) -> None:
    frames = np.stack(list(SyntheticSequence()))
    np.save(directory / "frames.npy", frames)
    run = track_frames(frames)
    perturbed = [
        Difference.from_runs(track_frames(frames, perturbation=perturbation), run)
        for perturbation in PERTURBATIONS
    ]
    noise = list(map(max, *perturbed))
    (directory / "results.json").write_text(json.dumps([track_single_steps(frames), run, noise]))


def compare_results(directory: Path) -> None:
    recorded_steps, recorded_run, noise = json.loads((directory / "results.json").read_text())
    frames = np.load(directory / "frames.npy", mmap_mode="r")
    steps = Difference.from_runs(track_single_steps(frames), recorded_steps)
    run = Difference.from_runs(track_frames(frames), recorded_run)
    print(f"The largest differences on {platform.machine()}")
    print(f"  in {len(recorded_steps)} single steps: {steps}")
    print(f"  in a run of {len(recorded_run)} frames: {run}")
    print(f"and on the first machine, from a perturbation of the first box: {Difference(*noise)}")
    if steps.state_count or steps.pixels > MAX_STEP_PIXELS:
        sys.exit(f"single steps may differ by 0 states and {MAX_STEP_PIXELS} px, not by {steps}")
    max_difference = Difference(*(2 * value for value in noise))
    if np.greater(run, max_difference).any():
        sys.exit(f"a run may differ by {max_difference}, not by {run}")


if __name__ == "__main__":
    {"record": record_results, "compare": compare_results}[sys.argv[1]](Path(sys.argv[2]))
