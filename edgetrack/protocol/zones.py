"""Zones, as the settings, the `zone` command and the state directory specify them."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Struct, structs

from edgetrack.core.options import Option, parse_options
from edgetrack.core.validation import (
    convert_numpy_value,
    format_redacted,
    make_number_parser,
    parse_argument,
    parse_name,
    parse_point,
)
from edgetrack.protocol.messages import Polygon

MAX_ZONE_COUNT, MAX_VERTEX_COUNT = 32, 64

parse_seconds = make_number_parser(0, 86_400)


def parse_polygon(value: Any) -> Polygon:
    value = convert_numpy_value(value)
    is_list = isinstance(value, list | tuple)
    if not is_list or not 3 <= len(value) <= MAX_VERTEX_COUNT:
        raise ValueError(
            f"expected 3 to {MAX_VERTEX_COUNT} points like [[0, 0], [200, 0], [200, 100]], "
            f"not {len(value) if is_list else format_redacted(value)}"
        )
    polygon = tuple(map(parse_point, value))
    (x0, y0), (xs, ys) = polygon[0], zip(*polygon, strict=True)
    x1, y1 = max(polygon, key=lambda point: abs(point[0] - x0) + abs(point[1] - y0))
    is_collinear = all(abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) < 1e-6 for x, y in polygon)
    # Fractions of the frame would silently give a zone that nothing enters.
    if is_collinear or (max(xs) - min(xs)) * (max(ys) - min(ys)) <= 1:
        raise ValueError("the points enclose no area: their coordinates are in pixels")
    return polygon


class Zone(Struct, frozen=True, omit_defaults=True):
    polygon: Annotated[Polygon, Option(parse_polygon)]
    dwell: Annotated[float, Option(parse_seconds)] = 0  # seconds inside before `zone_entered`
    cooldown: Annotated[float, Option(parse_seconds)] = 0  # seconds outside before `zone_left`


def parse_zone(value: Any) -> Zone:
    """Accept a polygon, or a table of Zone's fields."""
    value = structs.asdict(value) if isinstance(value, Zone) else value
    if not isinstance(value, Mapping):
        return Zone(parse_polygon(value))
    fields = parse_options(Zone, {str(key).lower(): item for key, item in value.items()})
    if "polygon" not in fields:
        raise ValueError("the table has no key polygon")
    return Zone(**fields)


def parse_zones(value: Any) -> dict[str, Zone]:
    if not isinstance(value, Mapping) or len(value) > MAX_ZONE_COUNT:
        raise ValueError(f"expected a table of at most {MAX_ZONE_COUNT} named polygons")
    zones = {}
    for key, item in value.items():
        name = parse_argument(format_redacted(key), key, parse_name)
        if name in zones:
            raise ValueError(f"two zones have the name {format_redacted(name)}")
        zones[name] = parse_argument(format_redacted(key), item, parse_zone)
    return zones
