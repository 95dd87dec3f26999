"""The data that the page shows for one frame."""

import threading
import time
from base64 import b64encode

from edgetrack.client.client import Client
from edgetrack.protocol.messages import JsonObject

STATUS_INTERVAL_SECONDS = 1.0
STATUS_KEYS = "run", "source", "zone_revision"  # a change refreshes the status at once


class PreviewProvider:
    """Fetches an image only when a page asks, and at most one for each frame."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._message: JsonObject = {}
        self._status: JsonObject = {}
        self._status_deadline = 0.0

    def fetch_preview(self, width: int | None, map_view: str | None) -> JsonObject:
        """Raises TimeoutError if the daemon is unreachable, unless its video has ended."""
        with self._lock:
            try:
                return self._fetch_preview(width, map_view)
            except (TimeoutError, ValueError):
                self._receive_pending_message()
                if self._message.get("source") != "ended":
                    raise
                return self._build_empty_preview()

    def _fetch_preview(self, width: int | None, map_view: str | None) -> JsonObject:
        # Right after a frame is published, encoding it delays the tracker least.
        self._receive_pending_message()
        self._message = message = self._client.receive()
        if message["source"] == "ended":
            return self._build_empty_preview()
        has_changed = any(message[key] != self._status.get(key) for key in STATUS_KEYS)
        if has_changed or time.monotonic() >= self._status_deadline:
            self._status = self._client.get_status()
            self._status_deadline = time.monotonic() + STATUS_INTERVAL_SECONDS
        if message["source"] != "ok" or message["frame"] is None:
            return self._build_empty_preview()
        snapshot = self._client.get_snapshot(width=width, maps=map_view is not None)
        return {
            "message": snapshot.message,
            "status": self._status,
            "image": _encode_data_url("jpeg", snapshot.jpeg),
            "maps": [
                {"target": target, "region": region, "image": _encode_data_url("png", png)}
                for target, view, region, png in snapshot.maps
                if view == map_view
            ],
            "views": list(dict.fromkeys(score_map.view for score_map in snapshot.maps)),
        }

    def _receive_pending_message(self) -> None:
        if self._client.subscriber.poll(0):
            self._message = self._client.receive()

    def _build_empty_preview(self) -> JsonObject:
        preview = {"message": self._message, "status": self._status}
        return preview | {"image": None, "maps": [], "views": []}


def _encode_data_url(subtype: str, data: bytes) -> str:
    return f"data:image/{subtype};base64,{b64encode(data).decode()}"
