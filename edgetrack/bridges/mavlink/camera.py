"""A component that implements MAVLink's camera protocol: identity, video stream and tracking."""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from edgetrack.bridges.mavlink.daemon_state import DaemonState
from edgetrack.bridges.mavlink.link import Link
from edgetrack.bridges.mavlink.tracking import TrackingService
from edgetrack.stream.destination import Destination

HEARTBEAT_INTERVAL_SECONDS = 1.0
ANNOUNCEMENT_COUNT = 3  # of a changed identity, in case of packet loss
TRACKING_CAPABILITIES = (
    mavlink.CAMERA_CAP_FLAGS_HAS_TRACKING_POINT | mavlink.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE
)
STATUS_ID = mavlink.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS
INFORMATION_ID = mavlink.MAVLINK_MSG_ID_CAMERA_INFORMATION
STREAM_INFORMATION_ID = mavlink.MAVLINK_MSG_ID_VIDEO_STREAM_INFORMATION
STREAM_STATUS_ID = mavlink.MAVLINK_MSG_ID_VIDEO_STREAM_STATUS
# Ground stations alternate these with MAV_CMD_REQUEST_MESSAGE.
DEPRECATED_REQUESTS = {
    mavlink.MAV_CMD_REQUEST_CAMERA_INFORMATION: INFORMATION_ID,
    mavlink.MAV_CMD_REQUEST_VIDEO_STREAM_INFORMATION: STREAM_INFORMATION_ID,
    mavlink.MAV_CMD_REQUEST_VIDEO_STREAM_STATUS: STREAM_STATUS_ID,
}
# The parameter of each tracking command that names the camera.
CAMERA_ID_PARAMETERS = {
    mavlink.MAV_CMD_CAMERA_TRACK_RECTANGLE: "param5",
    mavlink.MAV_CMD_CAMERA_TRACK_POINT: "param4",
    mavlink.MAV_CMD_CAMERA_STOP_TRACKING: "param1",
}


class CameraComponent:
    def __init__(
        self,
        link: Link,
        daemon: DaemonState,
        tracking: TrackingService,
        video: Destination | None,
        on_stop: Callable[[], None],
    ) -> None:
        self._link, self._daemon, self._tracking = link, daemon, tracking
        self._video, self._on_stop = video, on_stop
        self._name, self._size = b"", [0, 0]  # unknown until the daemon has a frame
        self._announcement_count = 0
        self._heartbeat_time = -math.inf
        self._senders = {STATUS_ID: tracking.send_status, INFORMATION_ID: self._send_information}
        if video:
            self._senders[STREAM_INFORMATION_ID] = self._send_stream_information
            self._senders[STREAM_STATUS_ID] = self._send_stream_status

    def send_due_messages(self, now: float) -> float:
        """Return the time at which to call this again."""
        self._update_identity(now)
        if now >= self._heartbeat_time:
            self._heartbeat_time = now + HEARTBEAT_INTERVAL_SECONDS
            has_frames = self._daemon.get_size(now)
            state = mavlink.MAV_STATE_ACTIVE if has_frames else mavlink.MAV_STATE_STANDBY
            self._link.encoder.heartbeat_send(
                mavlink.MAV_TYPE_CAMERA, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, state
            )
            if self._announcement_count:
                self._announcement_count -= 1
                self._send_information(now)
                if self._video:
                    self._send_stream_information(now)
        return min(self._heartbeat_time, self._tracking.send_due_messages(now))

    def handle_command(self, command: Any, now: float) -> None:
        """Handle COMMAND_LONG or COMMAND_INT."""
        link, command_id = self._link, command.command
        is_addressed = command.target_component == link.component_id
        is_broadcast = command.target_component == mavlink.MAV_COMP_ID_ALL
        if command.target_system not in (0, link.system_id) or not (is_addressed or is_broadcast):
            return
        is_request = command_id == mavlink.MAV_CMD_REQUEST_MESSAGE
        message_id = command.param1 if is_request else DEPRECATED_REQUESTS.get(command_id)
        is_interval = command_id == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
        if command_id in CAMERA_ID_PARAMETERS:
            camera_id = getattr(command, CAMERA_ID_PARAMETERS[command_id], 0)
            if is_addressed or camera_id in (0, link.component_id) or math.isnan(camera_id):
                self._tracking.start_command(command, now)
                if command_id == mavlink.MAV_CMD_CAMERA_STOP_TRACKING:
                    self._on_stop()
        elif message_id in self._senders:
            # QGroundControl keeps the first identity that it receives, so none is guessed.
            if self._name or message_id == STATUS_ID:
                link.send_ack(command, mavlink.MAV_RESULT_ACCEPTED)
                self._senders[message_id](now)
            else:
                link.send_ack(command, mavlink.MAV_RESULT_TEMPORARILY_REJECTED)
        elif is_interval and command.param1 == STATUS_ID:
            link.send_ack(command, self._tracking.set_status_interval(command.param2, now))
        elif command_id == mavlink.MAV_CMD_VIDEO_START_STREAMING and self._video:
            link.send_ack(command, mavlink.MAV_RESULT_ACCEPTED)  # it is sent unrequested
        elif is_addressed:  # a broadcast that is meant for other components gets no reply
            names_message = is_request or is_interval
            result = mavlink.MAV_RESULT_DENIED if names_message else mavlink.MAV_RESULT_UNSUPPORTED
            link.send_ack(command, result)

    def _update_identity(self, now: float) -> None:
        if self._daemon.message and (size := self._daemon.get_size(now)):
            name = self._daemon.message["camera"].encode()[:31].decode(errors="ignore").encode()
            if (name, size) != (self._name, self._size):
                self._name, self._size = name, size
                self._announcement_count, self._heartbeat_time = ANNOUNCEMENT_COUNT, now

    def _send_information(self, now: float) -> None:
        stream_flag = mavlink.CAMERA_CAP_FLAGS_HAS_VIDEO_STREAM if self._video else 0
        self._link.encoder.camera_information_send(
            time_boot_ms=round(1000 * now) % 2**32,
            vendor_name=b"edgetrack".ljust(32, b"\0"),
            model_name=self._name.ljust(32, b"\0"),
            firmware_version=0,
            focal_length=math.nan,
            sensor_size_h=math.nan,
            sensor_size_v=math.nan,
            resolution_h=self._size[0],
            resolution_v=self._size[1],
            lens_id=0,
            flags=TRACKING_CAPABILITIES | stream_flag,
            cam_definition_version=0,
            cam_definition_uri=b"",
        )

    def _send_stream_information(self, now: float) -> None:
        assert self._video
        is_rtsp = self._video.scheme == "rtsp"
        self._link.encoder.video_stream_information_send(
            count=1,
            type=mavlink.VIDEO_STREAM_TYPE_RTSP if is_rtsp else mavlink.VIDEO_STREAM_TYPE_RTPUDP,
            name=self._name,
            uri=(self._video.url if is_rtsp else str(self._video.port)).encode(),
            encoding=mavlink.VIDEO_STREAM_ENCODING_H264,
            **self._build_stream_status(now),
        )

    def _send_stream_status(self, now: float) -> None:
        self._link.encoder.video_stream_status_send(**self._build_stream_status(now))

    def _build_stream_status(self, now: float) -> dict[str, float]:
        return {
            "stream_id": 1,
            "flags": mavlink.VIDEO_STREAM_STATUS_FLAGS_RUNNING if self._daemon.get_size(now) else 0,
            "framerate": round(self._daemon.estimate_fps()),
            "resolution_h": self._size[0],
            "resolution_v": self._size[1],
            "bitrate": 0,  # unknown, like the field of view
            "rotation": 0,
            "hfov": 0,
        }
