"""The settings that determine the boxes."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Struct, field, structs

from edgetrack.core.options import Option, parse_options
from edgetrack.core.validation import (
    convert_numpy_value,
    format_redacted,
    make_choice_parser,
    make_number_parser,
    make_optional_parser,
    parse_list,
    parse_name,
)
from edgetrack.protocol.detections import parse_label, parse_score
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.protocol.zones import Zone, parse_zones
from edgetrack.tracking.tracker import MAX_FRAME_SIZE, TRACKER_REGISTRY, Tracker

MIN_HISTORY_MB = 0.001  # for callers that select no target on a past frame


def parse_names(value: Any) -> tuple[str, ...]:
    return tuple(map(parse_name, value if isinstance(value, list | tuple | set) else [value]))


def parse_labels(value: Any) -> tuple[str, ...]:
    """Accept a list, or text such as "person, traffic light"."""
    if isinstance(value, str):
        value = parse_list(value, ",;")
    return tuple(map(parse_label, value if isinstance(value, list | tuple | set) else [value]))


def parse_table(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        table = {str(key): convert_numpy_value(item) for key, item in value.items()}
        if all(isinstance(item, str | int | float) for item in table.values()):
            return table
    raise ValueError(
        f"expected a table of numbers, strings and booleans, not {format_redacted(value)}"
    )


class TrackingConfig(Struct, frozen=True):
    """The daemon's settings of the same names. A recording stores them all.

    An invalid value raises a ValueError that names it.
    """

    tracker: Annotated[
        str, Option(make_choice_parser(*TRACKER_REGISTRY), "NAME", ", ".join(TRACKER_REGISTRY))
    ] = "default"
    tracker_settings: Annotated[dict[str, Any], Option(parse_table)] = field(default_factory=dict)
    history_mb: Annotated[
        float | None,
        Option(
            make_optional_parser(make_number_parser(MIN_HISTORY_MB, 4096)),
            "MB",
            "memory for the last 3 s of frames (12 to 36)",
        ),
    ] = None
    zones: Annotated[dict[str, Zone], Option(parse_zones)] = field(default_factory=dict)
    acquire: Annotated[
        str, Option(make_choice_parser("off", "motion"), "MODE", "motion: select moving objects")
    ] = "off"
    acquire_count: Annotated[
        int | None,
        Option(
            make_optional_parser(make_number_parser(0, MAX_TARGET_COUNT, integer=True)),
            "N",
            "at most this many acquired targets (4 with motion, else 16)",
        ),
    ] = None
    acquire_min_size: Annotated[
        float,
        Option(make_number_parser(0, MAX_FRAME_SIZE), "PIXELS", "their minimum longer side"),
    ] = 0
    acquire_max_size: Annotated[
        float | None,
        Option(
            make_optional_parser(make_number_parser(1, MAX_FRAME_SIZE)),
            "PIXELS",
            "their maximum longer side",
        ),
    ] = None
    acquire_zones: Annotated[tuple[str, ...], Option(parse_names)] = ()
    ignore_zones: Annotated[tuple[str, ...], Option(parse_names)] = ()
    acquire_labels: Annotated[
        tuple[str, ...],
        Option(parse_labels, "LABEL,...", "only detections with these labels start targets (any)"),
    ] = ()
    acquire_min_score: Annotated[
        float, Option(parse_score, "SCORE", "the minimum score of those detections (0.5)")
    ] = 0.5

    def __post_init__(self) -> None:
        for key, value in parse_options(TrackingConfig, structs.asdict(self)).items():
            structs.force_setattr(self, key, value)
        for key in "acquire_zones", "ignore_zones":
            if unknown_names := set(getattr(self, key)) - self.zones.keys():
                raise ValueError(
                    f"{key}: [zones] has no zone {format_redacted(min(unknown_names))}"
                )
        if self.acquire_max_size and self.acquire_max_size < self.acquire_min_size:
            raise ValueError(
                f"acquire_max_size={self.acquire_max_size:g} is below "
                f"acquire_min_size={self.acquire_min_size:g}"
            )
        if "name" in self.tracker_settings:
            raise ValueError("tracker_settings: the tracker's name is the setting tracker")
        self.create_tracker()  # only the tracker knows its settings

    def create_tracker(self) -> Tracker:
        return Tracker(self.tracker, **self.tracker_settings)
