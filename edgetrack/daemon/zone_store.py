"""The zones that clients add, beside those of the settings file."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from edgetrack.core.files import write_atomically
from edgetrack.daemon.settings import wrap_settings_errors
from edgetrack.multitarget.zones import MAX_ZONE_COUNT, parse_polygon, parse_zones
from edgetrack.protocol.messages import Polygon


class ZoneFile(msgspec.Struct):
    version: Literal[1]
    zones: dict[str, Any]


class ZoneStore:
    """Commands cannot change a configured zone, so they never affect acquisition or a replay."""

    def __init__(self, configured_zones: dict[str, Polygon], path: Path | None) -> None:
        self.path, self._configured_zones = path, configured_zones
        self.added_zones: dict[str, Polygon] = {}
        if path and path.exists():
            with wrap_settings_errors(f"{path}: "):
                stored = parse_zones(msgspec.json.decode(path.read_bytes(), type=ZoneFile).zones)
            self.added_zones = {k: v for k, v in stored.items() if k not in configured_zones}

    @property
    def zones(self) -> dict[str, Polygon]:
        return self._configured_zones | self.added_zones

    def set_zone(self, name: str, polygon: Polygon | None) -> None:
        """Add or replace a zone, or remove it if `polygon` is None."""
        if name in self._configured_zones:
            raise ValueError(f"zone {name!r} is in the daemon's settings file: change it there")
        zones = self.added_zones.copy()
        if polygon:
            if name not in zones and len(self.zones) >= MAX_ZONE_COUNT:
                raise ValueError(f"a daemon has at most {MAX_ZONE_COUNT} zones: remove one first")
            zones[name] = parse_polygon(polygon)
        elif not zones.pop(name, None):
            raise ValueError(f"no zone has the name {name!r}")
        if self.path:
            try:
                write_atomically(self.path, msgspec.json.encode(ZoneFile(1, zones)))
            except OSError as error:
                raise ValueError(str(error)) from None
        self.added_zones = zones
