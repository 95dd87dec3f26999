"""The zones that clients add, beside those of the settings file."""

import logging
from pathlib import Path
from typing import Any, Literal

import msgspec

from edgetrack.core.files import read_bytes_limited, write_atomically
from edgetrack.core.validation import parse_name
from edgetrack.daemon.state_files import back_up_file
from edgetrack.protocol.zones import MAX_ZONE_COUNT, Zone, parse_zone

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 20


class ZoneFile(msgspec.Struct):
    version: Literal[1, 2]  # in version 1 a zone is only its polygon
    zones: dict[str, Any]


class ZoneStore:
    """Commands cannot change a configured zone, so they never affect acquisition or a replay.

    A stored zone that is invalid, or has a configured zone's name, stays in the file unused.
    """

    def __init__(self, configured_zones: dict[str, Zone], path: Path | None) -> None:
        self.path, self._configured_zones = path, configured_zones
        self.added_zones: dict[str, Zone] = {}
        self.warnings: list[str] = []
        self._unused_zones: dict[str, Any] = {}
        self._is_file_invalid = False
        for name, value in self._read_file().items():
            try:
                if name in configured_zones:
                    raise ValueError("the settings have a zone of that name")
                self.added_zones[parse_name(name)] = parse_zone(value)
            except ValueError as error:
                self._unused_zones[name] = value
                self._add_warning(f"skipping zone {name!r:.70} of {path}: {error}")

    @property
    def zones(self) -> dict[str, Zone]:
        return self._configured_zones | self.added_zones

    def set_zone(self, name: str, zone: Zone | None) -> None:
        """Add or replace a zone, or remove it if `zone` is None."""
        if name in self._configured_zones:
            raise ValueError(f"zone {name!r} is in the daemon's settings file: change it there")
        zones = self.added_zones.copy()
        if zone:
            if name not in zones and len(self.zones) >= MAX_ZONE_COUNT:
                raise ValueError(f"a daemon has at most {MAX_ZONE_COUNT} zones: remove one first")
            zones[name] = zone
        elif not zones.pop(name, None):
            raise ValueError(f"no zone has the name {name!r}")
        unused_zones = {key: value for key, value in self._unused_zones.items() if key != name}
        try:
            self._write_file(unused_zones | zones)
        except OSError as error:
            raise ValueError(str(error)) from None
        self.added_zones, self._unused_zones = zones, unused_zones

    def _read_file(self) -> dict[str, Any]:
        if not self.path:
            return {}
        try:
            data = read_bytes_limited(self.path, MAX_FILE_BYTES)
            return msgspec.json.decode(data.decode("utf-8-sig"), type=ZoneFile).zones
        except FileNotFoundError:
            return {}
        except (ValueError, OSError, RecursionError, msgspec.DecodeError) as error:
            self._is_file_invalid = True
            self._add_warning(f"skipping {self.path}: {error}")
            return {}

    def _write_file(self, zones: dict[str, Any]) -> None:
        if self.path:
            if self._is_file_invalid:
                back_up_file(self.path)
                self._is_file_invalid = False
            write_atomically(self.path, msgspec.json.encode(ZoneFile(2, zones)))

    def _add_warning(self, warning: str) -> None:
        log.warning("%s", warning)
        self.warnings.append(warning)
