"""Images of the target, from which the model is retrained when a saved target is loaded."""

from collections.abc import Iterable

import cv2

from edgetrack.core.box import Box
from edgetrack.tracking.default.window import SearchWindow
from edgetrack.tracking.serialization import Template

MAX_TEMPLATE_COUNT = 8
NEWEST_COUNT = 2


class TemplateBank:
    """The first template, evenly spaced later ones, and the newest."""

    def __init__(self, templates: Iterable[Template] = ()) -> None:
        self.templates = list(templates)
        self._times = list(range(len(self.templates)))

    def add(self, window: SearchWindow, source: Box) -> None:
        y, u, v = window.pixels
        image = cv2.cvtColor(cv2.merge([y, v, u]), cv2.COLOR_YCrCb2BGR).view("u1")
        box = Box.from_center(*window.get_target_center(), *window.box_size)
        self.templates.append(Template(image, box, source))
        times = self._times
        times.append(times[-1] + 1 if times else 0)
        if len(times) > MAX_TEMPLATE_COUNT:
            index = min(
                range(1, len(times) - NEWEST_COUNT), key=lambda i: times[i + 1] - times[i - 1]
            )
            del self.templates[index], times[index]
