"""A TraX server for the VOT toolkit: `python -m edgetrack.replay.harnesses.vot [TRACKER]`."""

import sys
from pathlib import Path

import trax

from edgetrack.core.box import Box
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.sources.files import read_image


def serve(name: str = "default") -> None:
    tracker = TrackerSpec.parse_builtin(name).create_builtin_tracker()
    with trax.Server(
        [trax.Region.RECTANGLE], [trax.Image.PATH], tracker_name="edgetrack"
    ) as server:
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            frame = read_image(Path(request.image[trax.ImageChannel.COLOR].path()))
            if request.type == trax.TraxStatus.INITIALIZE:
                box, confidence = Box(*request.objects[0][0].bounds()), 1.0
                tracker.init(frame, box)
            else:
                result = tracker.update(frame)
                # VOT reads a loss as a box below every threshold of confidence.
                box, confidence = (result.box, result.confidence) if result.box else (box, 0.0)
            server.status([(trax.Rectangle.create(*box), {"confidence": confidence})])


if __name__ == "__main__":
    serve(*sys.argv[1:])
