import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from edgetrack.cli.output_arguments import add_overwrite_argument
from edgetrack.client.client import Client
from edgetrack.client.formatting import format_message
from edgetrack.core.box import Box
from edgetrack.core.output_paths import has_content, prepare_output_files, stage_output
from edgetrack.core.result import Result, State
from edgetrack.imaging.drawing import VideoWriter, annotate_frame, check_video_suffix
from edgetrack.protocol.messages import JsonObject
from edgetrack.sources.synthetic import SyntheticSequence

TIMEOUT_SECONDS = 30  # a small Pi takes a while to load OpenCV


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack demo --output demo.mp4"
    parser.add_argument(
        "--output", type=Path, metavar="CLIP", help="the clip (demo.mp4, then demo-2.mp4)"
    )
    add_overwrite_argument(parser)
    parser.add_argument("--fps", default="30", metavar="N", help="how fast the scene plays (30)")


def run(args: argparse.Namespace) -> None:
    output_path = args.output or _choose_output_path(args.overwrite)
    check_video_suffix(output_path)
    prepare_output_files([output_path], [], args.overwrite)
    scene = SyntheticSequence()
    print("Tracking a balloon, which sinks behind a ridge and rises somewhere else.", flush=True)
    with (
        stage_output(output_path) as staged_path,
        VideoWriter(staged_path, scene.fps) as clip,
        tempfile.TemporaryDirectory() as directory,
    ):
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
                        sys.exit(1)  # it has printed the error
                ious = write_demo_video(client, scene, clip)
            finally:
                daemon.terminate()
    success_count = sum(iou > 0.5 for iou in ious)
    print(
        f"The box was on the balloon in {success_count} of the {len(ious)} frames that showed it."
    )
    print(f"Look at {output_path}.")


def _choose_output_path(overwrite: bool) -> Path:
    paths = (Path(f"demo-{number}.mp4" if number > 1 else "demo.mp4") for number in count(1))
    return next(path for path in paths if overwrite or not has_content(path))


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
            image = annotate_frame(scene.render_image(index), result, caption=f"frame {index}")
            clip.write(image, index / scene.fps)
            if ground_truth := scene.get_ground_truth(index):
                ious.append(ground_truth.iou(box) if box else 0.0)
            if result.state != last_state or index % 30 == 0:
                print(format_message(message), flush=True)
            last_state = result.state
    return ious
