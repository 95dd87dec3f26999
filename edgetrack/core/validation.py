"""Parsers for the values that users type. Each raises a ValueError that names the cause."""

import difflib
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgetrack.core.box import Box

Validator = Callable[[Any], Any]  # returns the parsed value

MAX_NAME_BYTES = 64
MAX_COORDINATE = 1e6
MAX_INDEX = 10**15  # of an id, a frame or an event; exact as a float
# A login, a query, or a path after a host: cameras take credentials in any of them.
SECRET_PATTERN = re.compile(r"@|\?\w|/\S*=|://[^\s/]+/\S|://[^\s/\[]*:\D|(:\d+|\d\.\d+\.\d+)/\S")


def redact_secrets(text: str) -> str:
    """Truncate `text` at the first word that may contain a password or a token."""
    if match := SECRET_PATTERN.search(text[:1000]):
        return re.sub(r"\S*\Z", "", text[: match.start()]) + "<redacted>"
    return text[:1000]


def format_redacted(value: object) -> str:
    return redact_secrets(repr(value))[:60]


def suggest_closest_match(word: str, choices: Collection[str]) -> str:
    matches = difflib.get_close_matches(word[:40].lower(), choices, n=1, cutoff=0)
    return f"; the nearest is {matches[0]!r}" if matches else ""


def convert_numpy_value(value: Any) -> Any:
    """Return a NumPy array or scalar as built-in types, and anything else unchanged."""
    return value.tolist() if hasattr(value, "tolist") else value


def parse_argument(name: str, value: Any, parse: Validator) -> Any:
    """`parse(value)`, with `name` in its error."""
    try:
        return parse(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def make_optional_parser(parse: Validator) -> Validator:
    return lambda value: None if value is None else parse(value)


def parse_bool(value: Any) -> bool:
    if not isinstance(value := convert_numpy_value(value), bool):
        raise ValueError(f"expected true or false, not {format_redacted(value)}")
    return value


def parse_string(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected a line of text, not {format_redacted(value)}")
    if not value.isprintable():
        character = next(character for character in value if not character.isprintable())
        raise ValueError(f"expected a line of text, without the character U+{ord(character):04X}")
    return value.strip()


def parse_name(value: Any) -> str:
    if len((name := parse_string(value)).encode()) > MAX_NAME_BYTES:
        raise ValueError(f"a name is at most {MAX_NAME_BYTES} bytes long, not {len(name.encode())}")
    return name


def parse_path(value: Any) -> Path:
    text = parse_string(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for unknown users)


def parse_float(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool):
            return float(value)
    raise ValueError(f"expected a number, not {format_redacted(value)}")


def parse_list(value: Any, separators: str = r",;\s") -> list[Any]:
    """Accept a list, or text such as "10, 20"."""
    if isinstance(value, str):
        return [part for part in re.split(f"[{separators}]", value.strip(" []()")) if part]
    if not isinstance(value := convert_numpy_value(value), list | tuple):
        raise ValueError(f"expected a list of numbers, not {format_redacted(value)}")
    return list(value)


def parse_box(value: Any) -> Box:
    return Box.from_values([parse_float(part) for part in parse_list(value)])


def make_choice_parser(*choices: str) -> Validator:
    def parse_choice(value: Any) -> str:
        if (word := parse_string(value).lower()) not in choices:
            hint = suggest_closest_match(word, choices)
            raise ValueError(f"{format_redacted(word)} is not one of {', '.join(choices)}{hint}")
        return word

    return parse_choice


def make_number_parser(minimum: float, maximum: float, *, integer: bool = False) -> Validator:
    def parse_number(value: Any) -> float:
        if not minimum <= (number := parse_float(value)) <= maximum:
            raise ValueError(f"{number:g} is not between {minimum:g} and {maximum:g}")
        if integer and not number.is_integer():
            raise ValueError(f"expected an integer, not {number:g}")
        return int(number) if integer else number

    return parse_number


def make_pair_parser(parse_item: Validator, example: str) -> Validator:
    def parse_pair(value: Any) -> tuple[Any, Any]:
        parts = parse_list(value, r",;\sxX")
        if len(parts) != 2:
            raise ValueError(f"expected two numbers like {example}, not {format_redacted(value)}")
        return parse_item(parts[0]), parse_item(parts[1])

    return parse_pair


parse_coordinate = make_number_parser(-MAX_COORDINATE, MAX_COORDINATE)
parse_point = make_pair_parser(parse_coordinate, "320,240")
parse_index = make_number_parser(0, MAX_INDEX, integer=True)
parse_optional_index = make_optional_parser(parse_index)
parse_optional_name = make_optional_parser(parse_name)
