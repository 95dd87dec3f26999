import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from edgetrack.client.client import Client
from edgetrack.client.formatting import format_message
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.imaging.drawing import VideoWriter, annotate_frame
from edgetrack.protocol.messages import JsonObject
from edgetrack.sources.synthetic import SyntheticSequence

TIMEOUT_SECONDS = 30  # a small Pi takes a while to load OpenCV


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack demo --output demo.mp4"
    parser.add_argument(
        "--output", type=Path, default="demo.mp4", metavar="CLIP", help="the clip (demo.mp4)"
    )
    parser.add_argument("--fps", default="30", metavar="N", help="how fast the scene plays (30)")


def run(args: argparse.Namespace) -> int:
    scene = SyntheticSequence()
    print("Following a balloon, which sinks behind a ridge and rises somewhere else.", flush=True)
    with VideoWriter(args.output, scene.fps) as clip, tempfile.TemporaryDirectory() as directory:
        client = Client(f"ipc://{directory}/boxes", timeout=TIMEOUT_SECONDS, newest=False)
        command = [
            "run",
            "--source=demo",
            f"--box={scene.get_ground_truth(0)}",
            f"--fps={args.fps}",
        ]
        command += [f"--publish={client.publish}", f"--control={client.control}"]
        with client, subprocess.Popen([sys.executable, "-m", "edgetrack", *command]) as daemon:
            try:
                while not client.subscriber.poll(100):
                    if daemon.poll() is not None:
                        return 1  # it has printed the error
                ious = write_demo_video(client, scene, clip)
            finally:
                daemon.terminate()
    success_count = sum(iou > 0.5 for iou in ious)
    print(
        f"The box was on the balloon in {success_count} of the {len(ious)} frames that showed it."
    )
    print(f"Look at {args.output}.")
    return 0


def write_demo_video(
    messages: Iterable[JsonObject], scene: SyntheticSequence, clip: VideoWriter
) -> list[float]:
    """Draw each message on its frame. Returns the IoUs with the true boxes."""
    ious, last_state = [], None
    for message in messages:
        index = message["frame"]
        for target in message["targets"]:
            box = Box(*target["box"]) if target["box"] else None
            result = Result(State(target["state"]), box, target["confidence"])
            clip.write(annotate_frame(scene.render_image(index), result, caption=f"frame {index}"))
            if ground_truth := scene.get_ground_truth(index):
                ious.append(ground_truth.iou(box) if box else 0.0)
            if result.state != last_state or index % 30 == 0:
                print(format_message(message), flush=True)
            last_state = result.state
    return ious
