"""An MJPEG stream of annotated frames."""

import asyncio
from contextlib import suppress

from aiohttp import web

from edgetrack.client.client import Client
from edgetrack.core.validation import make_number_parser

BOUNDARY = "frame"
MAX_VIEWER_COUNT = 8
DEFAULT_FPS = 15
RETRY_SECONDS = 0.5

parse_width = make_number_parser(16, 16384, integer=True)
parse_fps = make_number_parser(0.1, 1000)


class MjpegStream:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._viewer_count = 0
        self._is_stopping = False

    def add_routes(self, app: web.Application) -> None:
        app.router.add_get("/stream.mjpg", self._serve_viewer, allow_head=False)
        app.on_shutdown.append(self._stop_viewers)

    async def _stop_viewers(self, app: web.Application) -> None:
        self._is_stopping = True

    async def _serve_viewer(self, request: web.Request) -> web.StreamResponse:
        # A GET has no Origin header, but a browser names the kind of site that caused it.
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise web.HTTPForbidden(text="other web sites may not embed this stream")
        width = parse_width(request.query["width"]) if "width" in request.query else None
        interval = 1 / parse_fps(request.query.get("fps", DEFAULT_FPS))
        if self._viewer_count >= MAX_VIEWER_COUNT:
            raise web.HTTPServiceUnavailable(text=f"at most {MAX_VIEWER_COUNT} viewers")
        content_type = f"multipart/x-mixed-replace; boundary={BOUNDARY}"
        response = web.StreamResponse(headers={"Content-Type": content_type})
        self._viewer_count += 1
        client = self._client.clone()  # waiting for a frame must not delay the page's commands
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while request.transport and not self._is_stopping:
                    await asyncio.gather(
                        self._send_frame(client, width, response), asyncio.sleep(interval)
                    )
        finally:
            self._viewer_count -= 1
            await asyncio.to_thread(client.close)
        return response

    async def _send_frame(
        self, client: Client, width: int | None, response: web.StreamResponse
    ) -> None:
        try:
            jpeg, message, _ = await asyncio.to_thread(client.get_snapshot, width=width, boxes=True)
        except (TimeoutError, ValueError):  # the daemon is down, or has no frame yet
            message = {}
        if message.get("source") == "ok":
            header = f"--{BOUNDARY}\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
            await response.write(f"{header}\r\n\r\n".encode() + jpeg + b"\r\n")
        else:
            await asyncio.sleep(RETRY_SECONDS)
