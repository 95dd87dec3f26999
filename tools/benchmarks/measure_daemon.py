"""Measure a real daemon at 640x480 over loopback TCP. Run it on a quiet Linux computer.

python -m tools.benchmarks.measure_daemon         # all but growth, in about two minutes
python -m tools.benchmarks.measure_daemon growth  # 17 minutes or more
"""

import argparse
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `edgetrack` does, before NumPy loads

import cv2
import numpy as np

from edgetrack import Box, Client, MultiTracker, Tracker
from edgetrack.core.system_info import get_cpu_count
from edgetrack.sources.source import Frame
from edgetrack.sources.synthetic import SyntheticSequence
from edgetrack.ui.preview import PreviewProvider
from tools.simulation.daemons import (
    EDGETRACK,
    format_percentiles,
    list_threads,
    read_cpu_seconds,
    read_memory_mb,
    run_daemon,
)

SCENE = SyntheticSequence()
BALLOON = f"--box={SCENE.get_ground_truth(0)}"
CAPTURE_ALONE = """
import cv2
from edgetrack.sources.capture import CaptureThread
from edgetrack.sources.factory import open_source
from edgetrack.sources.settings import SourceSettings
cv2.setNumThreads(0)
with CaptureThread(open_source("demo", SourceSettings(loop=True))) as capture:
    capture.get_latest_frame(30)
    print(flush=True)
    input()
"""
FLOOD = """
import sys, time, edgetrack
client, count = edgetrack.Client(*sys.argv[1:3], timeout=30), 0
data = client.save_bytes(client.select((165, 101, 59, 82), name="flood")["id"])
print(flush=True)
end_time = time.monotonic() + float(sys.argv[3])
while time.monotonic() < end_time:
    client.load_bytes(data, name="flood")
    client.select((165, 101, 59, 82), name="flood")
    count += 2
print(count)
"""


def measure_delays(
    client: Client, seconds: float, after: Callable[[], object] = list
) -> list[float]:
    """From each frame's capture until this subscriber has its message."""
    latencies, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        captured = client.receive()["captured_ns"]
        latencies.append((time.monotonic_ns() - captured) / 1e6)
        after()
    return latencies


def measure_latency(args: argparse.Namespace) -> None:
    tracker, updates = Tracker(), []
    tracker.init(SCENE.render_image(0), SCENE.get_ground_truth(0))
    for index in range(1, int(30 * args.seconds)):
        time.sleep(1 / 30)  # as in the daemon, the caches go cold between frames
        image, start = SCENE.render_image(index % len(SCENE)), time.perf_counter()
        tracker.update(image)
        updates.append(1e3 * (time.perf_counter() - start))
    print(f"Tracker.update at 30 fps: {format_percentiles(updates)}")
    for title, flags in ("no target", []), ("one target", [BALLOON]):
        with run_daemon(*flags) as (client, _):
            latencies = measure_delays(client, args.seconds)
            print(f"capture to subscriber, {title}: {format_percentiles(latencies)}")


def measure_idle(args: argparse.Namespace) -> None:
    """The processes run at the same time, so that other load on the host affects all alike."""
    command = [sys.executable, "-c", CAPTURE_ALONE]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
        run_daemon() as (_, subscribed_pid),
        run_daemon() as (client, unsubscribed_pid),
    ):
        process.stdout.readline()
        client.close()
        time.sleep(4)  # until the frame buffers are full
        pids = process.pid, subscribed_pid, unsubscribed_pid
        start_seconds = np.array([read_cpu_seconds(pid) for pid in pids])
        time.sleep(args.seconds)
        capture, *daemons = ([read_cpu_seconds(pid) for pid in pids] - start_seconds) / args.seconds
        process.communicate(b"\n")
    for title, daemon in zip(("one subscriber", "no subscriber"), daemons, strict=True):
        print(f"no target, {title}: {daemon:.2%} of a core, {daemon - capture:.2%} beyond capture")


def measure_memory(args: argparse.Namespace) -> None:
    with run_daemon(BALLOON, *args.flags) as (client, pid):
        while client.receive()["frame"] < 120:  # until the frame buffer is full
            pass
        print(f"one target: {read_memory_mb(pid, 'VmHWM'):.1f} MB at the peak")
        client.select(point=(320, 240), frame=client.get_snapshot().message["frame"] - 60)
        measure_delays(client, args.seconds / 2, client.get_snapshot)
        print(f"with a viewer who selects: {read_memory_mb(pid, 'VmHWM'):.1f} MB at the peak")
        # The frame loop, capture, control, ZeroMQ's two and the relay's three. No library's pool.
        print(f"{len(list_threads(pid))} threads")


def measure_growth(args: argparse.Namespace) -> None:
    """1,000 selections, spread over the frames. The first line's size is after 10 of them."""
    with run_daemon(BALLOON, f"--fps={args.fps}") as (client, pid):
        for selections in range(1011):
            while (status := client.get_status())["frames"] < args.frames * selections / 1000:
                time.sleep(0.1)
            client.select(
                SCENE.get_ground_truth(status["frame"]) or (300, 340, 60, 60), frame=status["frame"]
            )
            if selections % 100 == 10:
                done = f"{status['frames']} frames, {selections} selections"
                anonymous_mb = read_memory_mb(
                    pid, "RssAnon"
                )  # the rest is libraries, which may be paged out
                print(
                    f"{done}: {read_memory_mb(pid):.1f} MB, {anonymous_mb:.1f} anonymous",
                    flush=True,
                )


def measure_start(args: argparse.Namespace) -> None:
    with run_daemon() as (client, _):
        connection_args = "--connect", str(client.publish)
        for arguments in ["status", "--control", str(client.control)], ["watch", "--count=1"]:
            times = []
            for _ in range(11):
                start_time = time.perf_counter()
                subprocess.run(
                    [*EDGETRACK, *arguments, *connection_args], check=True, capture_output=True
                )
                times.append(time.perf_counter() - start_time)
            print(f"edgetrack {arguments[0]}, start to exit: median {np.median(times):.3f} s")


def measure_catch_up(args: argparse.Namespace) -> None:
    with run_daemon() as (client, _):
        while (index := client.receive()["frame"]) < 95:
            pass
        start_time, messages = time.perf_counter(), 0
        client.select(SCENE.get_ground_truth(index - 90), frame=index - 90)
        while not (message := client.receive())["targets"]:
            messages += 1
        print(
            f"a frame 3 s old: published after {time.perf_counter() - start_time:.2f} s, "
            f"with {messages + 1} messages for the {message['frame'] - index} frames meanwhile"
        )


def measure_targets(args: argparse.Namespace) -> None:
    """The whole work on a frame, with each target on its own balloon."""
    tile = SyntheticSequence((160, 240))
    images = [np.tile(tile.render_image(index), (2, 4, 1)) for index in range(90)]
    x, y, w, h = tile.get_ground_truth(0)
    cases = [(1, 1), (8, 1), (8, min(get_cpu_count(), 4))]
    trackers = {case: MultiTracker(thread_count=case[1]) for case in cases}
    times: dict[tuple[int, int], list[float]] = {case: [] for case in cases}
    for (target_count, _), multi_tracker in trackers.items():
        multi_tracker.update(images[0])
        for n in range(target_count):
            multi_tracker.add_target(Box(x + 160 * (n % 4), y + 240 * (n // 4), w, h))
    # The cases take turns, so that other load on the host affects all alike.
    for start, case in product(range(1, len(images), 10), trackers):
        for index, image in enumerate(images[start : start + 10], start):
            frame, start_time = Frame(image, index, index * 10**9 // 30, 0), time.perf_counter()
            trackers[case].locate(frame)
            trackers[case].learn(frame)
            times[case].append(1e3 * (time.perf_counter() - start_time))
    for (target_count, thread_count), milliseconds in times.items():
        print(
            f"{target_count} targets on {thread_count} threads, a frame: "
            f"mean {np.mean(milliseconds):.3f} ms, {format_percentiles(milliseconds)}"
        )
    print(f"speed-up of the mean: {np.mean(times[cases[1]]) / np.mean(times[cases[2]]):.2f}")


def measure_scaling(args: argparse.Namespace) -> None:
    """With ten times the pixels, the targets or the subscribers."""
    for size, target_count, subscriber_count in [
        (SCENE.size, 1, 1),
        ((2024, 1518), 1, 1),
        (SCENE.size, 10, 1),
        (SCENE.size, 1, 10),
    ]:
        boxes = [f"--box={SyntheticSequence(size).get_ground_truth(0)}"] * target_count
        with run_daemon("--size={}x{}".format(*size), *boxes) as (client, _), ExitStack() as stack:
            for _ in range(subscriber_count - 1):
                stack.enter_context(client.clone()).receive()
            delays, provider = measure_delays(client, 1.5), PreviewProvider(client)
            messages = (provider.fetch_preview(900, "fused")["message"] for _ in range(30))
            page_delays = [(time.monotonic_ns() - each["captured_ns"]) / 1e6 for each in messages]
            data = client.save_bytes(1)
            save_ms = 1e3 * min(timeit.repeat(partial(client.save_bytes, 1), number=1))
            load_ms = 1e3 * min(timeit.repeat(partial(client.load_bytes, data, id=1), number=1))
        print(
            f"{size}, {target_count} targets, {subscriber_count} subscribers: median "
            f"{np.median(delays):.1f} ms to a subscriber and {np.median(page_delays):.1f} ms to "
            f"the page's server; save {save_ms:.1f} ms, load {load_ms:.1f} ms"
        )


def measure_flood(args: argparse.Namespace) -> None:
    """The frame rate and latency while another process sends `select` and `load` back to back."""
    with run_daemon(BALLOON) as (client, _):
        for title in "no commands", "flood":
            command = [sys.executable, "-c", FLOOD, str(client.publish), str(client.control)]
            command.append(str(args.seconds * (title == "flood")))
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as flooder:
                flooder.stdout.readline()
                before = client.get_status()
                latencies = measure_delays(client, args.seconds)
                after, command_count = client.get_status(), int(flooder.stdout.readline())
            print(
                f"{title}: {command_count} commands, {after['frames'] - before['frames']} frames, "
                f"{after['dropped'] - before['dropped']} dropped; capture to subscriber: "
                f"{format_percentiles(latencies[1:])}"
            )


def main() -> None:
    steps = [
        measure_latency,
        measure_idle,
        measure_memory,
        measure_start,
        measure_catch_up,
        measure_targets,
        measure_scaling,
        measure_flood,
        measure_growth,
    ]
    names = [step.__name__.removeprefix("measure_") for step in steps]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("only", nargs="*", metavar="WHAT", help=" ".join(names))
    parser.add_argument("--seconds", type=float, default=15, help="for each timing")
    parser.add_argument("--frames", type=int, default=1_000_000, help="for growth")
    parser.add_argument("--fps", type=float, default=1000, help="for growth")
    parser.add_argument("--video", type=Path, help="for memory, instead of the built-in scene")
    args = parser.parse_args()
    if unknown := set(args.only) - set(names):
        parser.error(f"cannot measure {min(unknown)}")
    args.flags = [f"--source={args.video}"] if args.video else []
    cv2.setNumThreads(0)
    for step in steps:
        if step.__name__.removeprefix("measure_") in (args.only or names[:-1]):
            step(args)


if __name__ == "__main__":
    main()
