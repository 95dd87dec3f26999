"""The tracking commands and the tracking status of MAVLink's camera protocol."""

import logging
import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import common as mavlink

from edgetrack.bridges.mavlink.daemon_state import DaemonState
from edgetrack.bridges.mavlink.link import Link
from edgetrack.client.client import Client

log = logging.getLogger(__name__)

DEFAULT_STATUS_INTERVAL_SECONDS, MIN_STATUS_INTERVAL_SECONDS = 0.2, 0.01
MAX_PENDING_COUNT, PENDING_POLL_SECONDS = 8, 0.005
# MAVSDK repeats a command for 1.5 s without incrementing `confirmation`.
RETRANSMISSION_SECONDS, CONFIRMED_RETRANSMISSION_SECONDS = 1.6, 10.0
CATCH_UP_SECONDS = 2.0  # a target that was selected on a past frame is not published at once
RESTART_SECONDS = 10.0  # a silent daemon may be restarting, and then restores its targets
TRACKING_MODES = {
    mavlink.MAV_CMD_CAMERA_TRACK_POINT: mavlink.CAMERA_TRACKING_MODE_POINT,
    mavlink.MAV_CMD_CAMERA_TRACK_RECTANGLE: mavlink.CAMERA_TRACKING_MODE_RECTANGLE,
}
ACTIVE = mavlink.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE
COASTING = mavlink.CAMERA_TRACKING_STATUS_FLAGS_COASTING


class Selection(NamedTuple):
    key: tuple[float, ...]  # equal for a command and its retransmissions
    received_time: float
    future: Future[None]


class TrackingService:
    """Selects, reports and removes the bridge's target."""

    def __init__(self, link: Link, client: Client, daemon: DaemonState, video_delay: float) -> None:
        self._link, self._client, self._daemon = link, client, daemon
        self._video_delay = video_delay
        # The daemon's commands run on another thread, so that the gimbal never waits for them.
        self._executor = ThreadPoolExecutor(1, "commands")
        self._pending_commands: deque[tuple[Any, Future[None]]] = deque()
        self._last_selection: Selection | None = None
        self._mode = mavlink.CAMERA_TRACKING_MODE_RECTANGLE
        self._status_interval = DEFAULT_STATUS_INTERVAL_SECONDS
        self._status_time = self._catch_up_deadline = -math.inf

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def send_due_messages(self, now: float) -> float:
        """Return the time at which to call this again."""
        while self._pending_commands and self._pending_commands[0][1].done():
            self._acknowledge_result(*self._pending_commands.popleft(), now)
        if now >= self._status_time:
            interval = self._status_interval
            self._status_time = max(self._status_time + interval, now + interval / 2)
            self.send_status(now)
        poll_time = now + PENDING_POLL_SECONDS if self._pending_commands else math.inf
        return min(self._status_time, poll_time)

    def set_status_interval(self, microseconds: float, now: float) -> int:
        if microseconds == -1:
            self._status_interval = self._status_time = math.inf
        elif 0 <= microseconds < math.inf:
            seconds = microseconds / 1e6 or DEFAULT_STATUS_INTERVAL_SECONDS
            self._status_interval, self._status_time = (
                max(seconds, MIN_STATUS_INTERVAL_SECONDS),
                now,
            )
        else:
            return mavlink.MAV_RESULT_DENIED
        return mavlink.MAV_RESULT_ACCEPTED

    def start_command(self, command: Any, now: float) -> None:
        """Handle TRACK_POINT, TRACK_RECTANGLE or STOP_TRACKING, and acknowledge it later."""
        size, is_selection = self._daemon.get_size(now), command.command in TRACKING_MODES
        if len(self._pending_commands) >= MAX_PENDING_COUNT or (is_selection and not size):
            self._link.send_ack(command, mavlink.MAV_RESULT_TEMPORARILY_REJECTED)
        elif is_selection and size:
            self._pending_commands.append((command, self._start_selection(command, size, now)))
        else:
            self._last_selection = None
            self._pending_commands.append((command, self._executor.submit(self._clear_target)))

    def send_status(self, now: float) -> None:
        """QGroundControl deletes the target on any status that is not ACTIVE."""
        size, values = self._daemon.get_size(now), [math.nan] * 7
        is_recent = now - self._daemon.received_time < RESTART_SECONDS
        target = self._daemon.get_target() if is_recent else None
        mode, location, status = self._mode, 0, ACTIVE | COASTING
        if target and size and (box := target["box"] or target["predicted_box"]):
            location = mavlink.CAMERA_TRACKING_TARGET_DATA_IN_STATUS
            status = ACTIVE if target["box"] else status
            (x, y, w, h), (width, height) = box, size
            circle = (x + w / 2) / width, (y + h / 2) / height, max(w, h) / 2 / width
            rectangle = x / width, y / height, (x + w) / width, (y + h) / height
            values = [min(max(value, 0), 1) for value in (*circle, *rectangle)]
        elif not target and now >= self._catch_up_deadline:
            mode, status = 0, mavlink.CAMERA_TRACKING_STATUS_FLAGS_IDLE
            status = status if size else mavlink.CAMERA_TRACKING_STATUS_FLAGS_ERROR
        self._link.encoder.camera_tracking_image_status_send(status, mode, location, *values)

    def _start_selection(self, command: Any, size: list[int], now: float) -> Future[None]:
        values = [command.param1, command.param2]
        if command.command == mavlink.MAV_CMD_CAMERA_TRACK_RECTANGLE:
            values += command.param3, command.param4
        key = command.get_srcSystem(), command.get_srcComponent(), *values
        is_confirmed = getattr(command, "confirmation", 0) > 0
        window = CONFIRMED_RETRANSMISSION_SECONDS if is_confirmed else RETRANSMISSION_SECONDS
        last = self._last_selection
        is_repeated = last and last.key == key and now - last.received_time < window
        if not last or not is_repeated or (last.future.done() and last.future.exception()):
            frame = self._daemon.find_frame(now - self._video_delay) if self._video_delay else None
            future = self._executor.submit(self._select_target, values, size, frame)
            last = self._last_selection = Selection(key, now, future)
        return last.future

    def _select_target(self, values: list[float], size: list[int], frame: int | None) -> None:
        if not all(0 <= value <= 1 for value in values):
            raise ValueError(f"the coordinates {values} are not all between 0 and 1")
        xs, ys = sorted(x * size[0] for x in values[::2]), sorted(y * size[1] for y in values[1::2])
        if len(xs) == 1:
            self._client.select(point=(xs[0], ys[0]), frame=frame, name=self._daemon.target_name)
        else:
            box = xs[0], ys[0], xs[1] - xs[0], ys[1] - ys[0]
            self._client.select(box, frame=frame, name=self._daemon.target_name)

    def _clear_target(self) -> None:
        with suppress(ValueError):  # there is no such target, so tracking has already stopped
            self._client.clear(name=self._daemon.target_name)

    def _acknowledge_result(self, command: Any, future: Future[None], now: float) -> None:
        try:
            future.result()
        except (ValueError, OSError) as error:
            log.warning("rejected %s: %s", mavlink.enums["MAV_CMD"][command.command].name, error)
            is_invalid = isinstance(error, ValueError)
            result = mavlink.MAV_RESULT_DENIED if is_invalid else mavlink.MAV_RESULT_FAILED
            self._link.send_ack(command, result)
            return
        self._link.send_ack(command, mavlink.MAV_RESULT_ACCEPTED)
        self._catch_up_deadline = -math.inf
        if command.command in TRACKING_MODES:
            self._mode = TRACKING_MODES[command.command]
            self._catch_up_deadline = now + CATCH_UP_SECONDS
            if self._status_interval == math.inf:  # QGroundControl disables it at each stop
                self.set_status_interval(0, now)
