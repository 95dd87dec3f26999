"""Settings as msgspec structs, whose fields also define the TOML keys, the flags and their help.

A field is `Annotated[type, Option(...)]`, or another such struct, whose keys are not nested.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar, get_type_hints

from msgspec import Struct

from edgetrack.core.validation import (
    Validator,
    format_redacted,
    parse_argument,
    suggest_closest_match,
)

S = TypeVar("S", bound=Struct)


class Option(NamedTuple):
    parse: Validator
    metavar: str = ""  # empty for a boolean
    help: str = ""  # empty if the setting has no flag


@functools.cache
def get_options(schema: type[Struct]) -> dict[str, Option]:
    options: dict[str, Option] = {}
    for name, hint in get_type_hints(schema, include_extras=True).items():
        if name in schema.__struct_fields__:
            options |= get_options(hint) if isinstance(hint, type) else {name: hint.__metadata__[0]}
    return options


def parse_options(schema: type[Struct], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parsed values. A ValueError names the key."""
    options, parsed_values = get_options(schema), {}
    for key, value in values.items():
        if key not in options:
            hint = suggest_closest_match(key, options)
            raise ValueError(f"unknown setting {format_redacted(key)}{hint}")
        parsed_values[key] = parse_argument(key, value, options[key].parse)
    return parsed_values


def build_struct(schema: type[S], values: Mapping[str, Any]) -> S:
    """Distribute parsed values to `schema` and the structs that it includes."""
    fields = {}
    for name, hint in get_type_hints(schema, include_extras=True).items():
        if name in values:
            fields[name] = values[name]
        elif isinstance(hint, type) and issubclass(hint, Struct):
            fields[name] = build_struct(hint, values)
    return schema(**fields)
