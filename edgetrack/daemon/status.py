"""Builds the reply to `status`, off the frame thread."""

import time

from msgspec import structs

from edgetrack.daemon.frame_loop import FrameLoop
from edgetrack.daemon.storage import Storage
from edgetrack.protocol.messages import StatusReply, ZoneTiming

FPS_WINDOW_SECONDS = 3.0


def build_status(loop: FrameLoop, storage: Storage, start_time: float) -> StatusReply:
    snapshot, now = loop.get_snapshot(), time.monotonic()
    timings = list(zip(snapshot.timings[::2], snapshot.timings[1::2], strict=True))
    capture_times = [ns / 1e9 for ns, _ in timings if now - ns / 1e9 < FPS_WINDOW_SECONDS]
    seconds = capture_times[-1] - capture_times[0] if capture_times else 0
    latencies = sorted((published - captured) / 1e6 for captured, published in timings)
    config, model = loop.multi_tracker.config, loop.multi_tracker.camera_model
    size, zone_store = snapshot.message.size, storage.zone_store
    zones = zone_store.zones
    return StatusReply(
        **structs.asdict(snapshot.message),
        source_name=loop.capture.source.name,
        source_detail=snapshot.source_detail,
        tracker=config.tracker,
        catching_up=snapshot.catching_up_ids,
        uptime=round(now - start_time, 1),
        fps=round((len(capture_times) - 1) / seconds, 1) if seconds else 0.0,
        frames=snapshot.frame_count,
        dropped=loop.capture.dropped,
        damaged=loop.capture.damaged,
        reconnects=loop.capture.reconnects,
        latency_ms=round(latencies[len(latencies) // 2], 3) if latencies else 0.0,
        worst_latency_ms=round(max(latencies, default=0.0), 3),
        fov=model.compute_fov(size) if model and size and model.supports_size(size) else None,
        zones={name: zone.polygon for name, zone in zones.items()},
        zone_timing={name: ZoneTiming(zone.dwell, zone.cooldown) for name, zone in zones.items()},
        added_zones=tuple(zone_store.added_zones),
        saves_zones=bool(zone_store.path),
        recording=loop.recorder.get_status() if loop.recorder else None,
        clips=loop.clip_recorder.get_status() if loop.clip_recorder else None,
        save_error=storage.target_store.error if storage.target_store else "",
        warnings=storage.get_warnings(),
    )
