"""The MAVLink bridge's event loop."""

import threading
import time

import zmq

from edgetrack.bridges.mavlink.camera import CameraComponent
from edgetrack.bridges.mavlink.daemon_state import DaemonState
from edgetrack.bridges.mavlink.gimbal import GimbalDriver
from edgetrack.bridges.mavlink.link import Link
from edgetrack.bridges.mavlink.tracking import TrackingService
from edgetrack.client.client import Client
from edgetrack.protocol.messages import JsonObject
from edgetrack.stream.destination import Destination

MAX_POLL_SECONDS = 0.05


class Bridge:
    def __init__(
        self,
        client: Client,
        link: Link,
        target_name: str,
        video: Destination | None,
        video_delay: float,
        gimbal: GimbalDriver | None,
    ) -> None:
        self._client, self._link, self._gimbal = client, link, gimbal
        self._daemon = DaemonState(target_name, client.timeout)
        self._tracking = TrackingService(link, client, self._daemon, video_delay)
        self._camera = CameraComponent(
            link,
            self._daemon,
            self._tracking,
            video,
            lambda: self._release_gimbal("tracking ended"),
        )

    def run(self, stop_event: threading.Event) -> None:
        due_time = 0.0
        try:
            while not stop_event.is_set():
                due_time = self._run_step(due_time)
        finally:
            self._release_gimbal("the bridge stopped")
            self._tracking.close()
            self._link.close()

    def _run_step(self, due_time: float) -> float:
        """Return the time at which the next message is due."""
        subscriber, descriptor = self._client.subscriber, self._link.get_descriptor()
        sources = [subscriber, *([] if descriptor is None else [descriptor])]
        timeout = min(max(due_time - time.monotonic(), 0.001), MAX_POLL_SECONDS)
        if subscriber in zmq.select(sources, [], sources, timeout)[0]:
            self._handle_daemon_message(self._client.receive(), time.monotonic())
        now = time.monotonic()
        for message in self._link.read_messages():
            if message.get_type() in ("COMMAND_LONG", "COMMAND_INT"):
                self._camera.handle_command(message, now)
            elif self._gimbal:
                self._gimbal.handle_message(message, now)
        if not self._daemon.is_connected(now):
            self._release_gimbal("the daemon is silent")
        elif self._gimbal and self._daemon.message:
            self._gimbal.update(self._daemon.get_target(), self._daemon.message["captured_ns"], now)
        return self._camera.send_due_messages(now)

    def _handle_daemon_message(self, message: JsonObject, now: float) -> None:
        if self._daemon.message and self._daemon.message["run"] != message["run"]:
            self._release_gimbal("the daemon restarted")
        is_selected = self._daemon.add_message(message, now)
        if not self._daemon.get_target():
            self._release_gimbal("tracking ended")
        elif is_selected and self._gimbal:
            self._gimbal.request_control(now)

    def _release_gimbal(self, reason: str) -> None:
        if self._gimbal:
            self._gimbal.release_control(reason)
