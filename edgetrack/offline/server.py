"""The page on a video file. Each request gets the view of one frame in reply."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from aiohttp import web

from edgetrack.core.array_types import Image
from edgetrack.core.validation import make_number_parser, parse_box, parse_name, parse_point
from edgetrack.imaging.codecs import encode_jpeg
from edgetrack.offline.keyframes import resolve_box
from edgetrack.offline.session import Session
from edgetrack.protocol.limits import MAX_TARGET_BYTES
from edgetrack.protocol.messages import JsonObject
from edgetrack.protocol.rows import CSV_HEADER, format_csv, make_rows
from edgetrack.sources.frame_reader import FileFrame
from edgetrack.tracking.serialization import SavedTarget
from edgetrack.ui.server import HEADERS, STATIC, convert_errors, enforce_same_origin, read_body

STATIC_DIRECTORY = Path(__file__).with_name("static")
TRACKING_SLICE_SECONDS = 0.15  # the page repeats its request until paused
MAX_SKIPPED_FRAME_COUNT = 30  # beyond it, seeking is faster than decoding
MAX_CACHE_BYTES = 32 << 20  # of earlier frames, as each seek decodes from a keyframe
MAX_IMAGE_WIDTH = 1920
TIMELINE_LENGTH = 500

Query = Mapping[str, str]


class PageController:
    """An action takes the request's query, and may change the current frame."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._frames: Iterator[FileFrame] = session.reader.read_frames(0)
        self._next_index = 1  # of `_frames`; -1 after a read error
        self._index, self._image = 0, next(self._frames).image
        self._cache: dict[int, Image] = {}

    def handle_action(self, action: str, query: Query, body: bytes = b"") -> JsonObject:
        session = self._session
        self._seek_frame(self._parse_frame_index(query))
        id = int(query["id"]) if "id" in query else None
        if action == "select":
            value = parse_box(query["box"]) if "box" in query else parse_point(query.get("point"))
            session.set_keyframe(self._index, resolve_box(value, self._image), id)
        elif action == "load":
            SavedTarget.from_bytes(body)  # an invalid file is rejected before it is an edit
            session.set_keyframe(self._index, body, name=query.get("name") or None)
        elif action == "remove":
            session.remove_keyframes(id or 0, self._index if "keyframe" in query else None)
        elif action == "rename":
            name = query.get("name", "").strip()
            session.rename_target(id or 0, parse_name(name) if name else None)
        elif action == "undo":
            session.undo_edit()
        elif action == "track":
            self._track_frames()
        return self._build_view()

    def save_target(self, query: Query) -> bytes:
        return self._session.save_target(int(query.get("id", 0)), self._parse_frame_index(query))

    def format_csv(self) -> str:
        frames = self._session.read_tracked_frames(with_images=False)
        return CSV_HEADER + format_csv(row for frame in frames for row in make_rows(*frame[:3]))

    def _parse_frame_index(self, query: Query) -> int:
        parse_index = make_number_parser(0, len(self._session.reader) - 1, integer=True)
        return parse_index(query.get("frame", 0))

    def _track_frames(self) -> None:
        deadline = time.monotonic() + TRACKING_SLICE_SECONDS
        while tracked := self._session.track_next_frame():
            self._index, self._image = tracked
            if time.monotonic() > deadline:
                return

    def _seek_frame(self, index: int) -> None:
        if index == self._index:
            return
        if index not in self._cache:
            is_step_back = 0 < self._index - index <= MAX_SKIPPED_FRAME_COUNT
            cached_count = min(MAX_CACHE_BYTES // self._image.nbytes, MAX_SKIPPED_FRAME_COUNT)
            self._cache_frames(max(index - cached_count, 0) if is_step_back else index, index + 1)
        self._index, self._image = index, self._cache[index]

    def _cache_frames(self, start: int, stop: int) -> None:
        next_index, self._next_index, self._cache = self._next_index, -1, {}
        if next_index < 0 or not 0 <= start - next_index <= MAX_SKIPPED_FRAME_COUNT:
            self._frames, next_index = self._session.reader.read_frames(start), start
        frames = islice(self._frames, start - next_index, stop - next_index)
        self._cache = {index: frame.image for index, frame in enumerate(frames, start)}
        if len(self._cache) < stop - start:
            raise OSError(f"frame {stop - 1} of {self._session.reader.path} is missing")
        self._next_index = stop

    def _build_view(self) -> JsonObject:
        session, frame_count = self._session, len(self._session.reader)
        codes = {id: session.get_state_codes(id) for id in session.targets}
        states = {state.id: state for state in session.get_states(self._index)}
        starts = np.unique(np.arange(TIMELINE_LENGTH) * frame_count // TIMELINE_LENGTH)
        return {
            "file": session.reader.path.resolve().name,
            "frame": self._index,
            "frame_count": frame_count,
            "time": session.reader.times[self._index],
            "fps": session.reader.sequential_reader.playback_fps,
            "size": self._image.shape[1::-1],
            "jpeg": b64encode(encode_jpeg(self._image, MAX_IMAGE_WIDTH)).decode(),
            "untracked_count": sum(int((each == 0).sum()) for each in codes.values()),
            "can_undo": bool(session.undo_stack),
            "targets": [
                {
                    "id": id,
                    "name": target.name,
                    "state": msgspec.to_builtins(states.get(id)),
                    "keyframes": [keyframe.frame for keyframe in target.tables],
                    "timeline": np.minimum.reduceat(codes[id], starts).tolist(),
                }
                for id, target in session.targets.items()
            ],
        }


def create_application(session: Session) -> web.Application:
    controller, executor = PageController(session), ThreadPoolExecutor(1)

    async def run_in_order(function: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.get_running_loop().run_in_executor(executor, function, *arguments)

    async def serve_index(request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC_DIRECTORY / "index.html")

    async def serve_action(request: web.Request) -> web.Response:
        arguments = request.match_info["action"], request.query, await read_body(request)
        return web.json_response(await run_in_order(controller.handle_action, *arguments))

    async def serve_target(request: web.Request) -> web.Response:
        return web.Response(body=await run_in_order(controller.save_target, request.query))

    async def serve_csv(request: web.Request) -> web.Response:
        return web.Response(text=await run_in_order(controller.format_csv), content_type="text/csv")

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def stop_executor(application: web.Application) -> None:
        executor.shutdown(cancel_futures=True)

    application = web.Application(
        middlewares=[enforce_same_origin, convert_errors], client_max_size=MAX_TARGET_BYTES + 1
    )
    application.on_response_prepare.append(add_headers)
    application.on_cleanup.append(stop_executor)
    application.add_routes(
        [
            web.get("/", serve_index),
            web.get("/rows.csv", serve_csv),
            web.static("/static", STATIC_DIRECTORY),
            web.static("/shared", STATIC),
            web.post("/save", serve_target),
            web.post("/{action:view|select|load|remove|rename|undo|track}", serve_action),
        ]
    )
    return application
