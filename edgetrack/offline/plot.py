"""Each target's path over the first frame, and its position against time."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.protocol.messages import TargetState

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class TrajectoryPlot:
    def __init__(self) -> None:
        self._first_image: Image | None = None
        self._samples: dict[str, array] = defaultdict(lambda: array("d"))  # time, x, y

    def add_frame(self, image: Image, time: float, states: Iterable[TargetState]) -> None:
        if self._first_image is None:
            self._first_image = image if image.ndim == 3 else np.dstack([image] * 3)
        for state in states:
            center = state.box.center if state.box else (math.nan, math.nan)
            self._samples[f"#{state.id} {state.name or ''}".strip()].extend((time, *center))

    def save(self, path: Path) -> None:
        """Writes nothing if there was no frame."""
        from matplotlib.figure import Figure  # slow to import

        if self._first_image is None:
            return
        height, width = self._first_image.shape[:2]
        figure = Figure((13, 5), dpi=120, layout="constrained")
        axes = figure.subplot_mosaic("PX;PY")
        axes["P"].imshow(self._first_image[..., ::-1], extent=(0, width, height, 0), alpha=0.7)
        axes["P"].set(xlabel="x (pixels)", ylabel="y (pixels)", autoscale_on=False)
        axes["X"].set(ylabel="Center x (pixels)")
        axes["Y"].set(ylabel="Center y (pixels)", xlabel="Time (s)")
        axes["Y"].sharex(axes["X"])
        axes["Y"].invert_yaxis()
        for label, samples in self._samples.items():
            time, x, y = np.reshape(samples, (-1, 3)).T
            axes["P"].plot(x, y, "o-", markevery=[0], label=label)
            axes["X"].plot(time, x)
            axes["Y"].plot(time, y)
        if self._samples:
            for text in figure.legend(loc="outside upper center", ncols=8).get_texts():
                text.set_parse_math(False)  # a $ in a name does not start a formula
        figure.savefig(path)
