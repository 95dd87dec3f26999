"""Fetches, encodes and sends each of the daemon's newest frames."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing

import av

from edgetrack.client.client import Client, Snapshot
from edgetrack.stream.encoder import StreamEncoder
from edgetrack.stream.sender import StreamSender

log = logging.getLogger(__name__)

MIN_INTERVAL_SECONDS = 0.001


def run_stream(snapshots: Iterator[Snapshot], encoder: StreamEncoder, sender: StreamSender) -> None:
    decoder = av.CodecContext.create("mjpeg", "r")
    run_id, clock_offset, frame_time, start_time = None, 0.0, 0.0, time.monotonic()
    with closing(sender):
        for jpeg, message, _ in snapshots:
            captured_time = message["captured_ns"] / 1e9
            if message["run"] != run_id:  # the daemon's host may have rebooted
                run_id, clock_offset = message["run"], time.monotonic() - start_time - captured_time
            frame_time = max(captured_time + clock_offset, frame_time + MIN_INTERVAL_SECONDS)
            for frame in decoder.decode(av.Packet(jpeg)):
                for packet in encoder.encode_frame(frame, frame_time):
                    sender.send_packet(packet, (frame.width, frame.height))


def fetch_snapshots(
    client: Client, width: int | None, boxes: bool, stop_event: threading.Event
) -> Iterator[Snapshot]:
    """Yield no frame twice, so that a failed camera never looks like a still scene."""
    last_key, last_error = None, ""
    while not stop_event.is_set():
        try:
            # Right after a frame is published, encoding it delays the tracker least.
            message = client.receive()
            if message["source"] != "ok" or (message["run"], message["frame"]) == last_key:
                continue
            snapshot = client.get_snapshot(width=width, boxes=boxes)
        except (TimeoutError, ValueError) as error:
            if str(error) != last_error:
                log.warning("%s; retrying", error)
            last_error = str(error)
            continue
        if (key := (snapshot.message["run"], snapshot.message["frame"])) != last_key:
            last_key, last_error = key, ""
            yield snapshot
