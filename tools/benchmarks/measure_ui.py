"""How much a watching page adds to the daemon's delay, on the built-in scene.

The preview provider fetches every image and score map in alternate seconds, swapped in each
loop of the scene, so that every frame is timed as often watched as not.
"""

import statistics

from edgetrack import Client
from edgetrack.sources.synthetic import FRAME_COUNT, SyntheticSequence
from edgetrack.ui.preview import PreviewProvider
from tools.simulation.daemons import run_daemon

LOOP_COUNT = 4


def is_watched(frame):
    return (frame // 30 + frame // FRAME_COUNT) % 2 == 1


def measure_median_delays(page):
    delays = {False: [], True: []}
    with Client(str(page.publish), timeout=30, newest=False) as log:
        provider, frame = PreviewProvider(page), log.receive()["frame"]
        while frame < LOOP_COUNT * FRAME_COUNT:
            view = provider.fetch_preview(None, map_view="fused") if is_watched(frame + 1) else None
            frame = (view["message"] if view else page.receive())["frame"]
        while (message := log.receive())["frame"] < LOOP_COUNT * FRAME_COUNT:
            if message["targets"][0]["box"]:
                delay = (message["published_ns"] - message["captured_ns"]) / 1e6
                delays[is_watched(message["frame"])].append(delay)
    return statistics.median(delays[False]), statistics.median(delays[True])


if __name__ == "__main__":
    with run_daemon(f"--box={SyntheticSequence().get_ground_truth(0)}") as (client, _):
        alone, seen = measure_median_delays(client)
    print(f"median delay: {alone:.3f} ms unwatched, {seen:.3f} ms watched, {seen / alone - 1:+.1%}")
