"""The topic layout. Topics are relative to the bridge's base topic."""

import hashlib
import re

from edgetrack.protocol.messages import JsonObject

AVAILABILITY, OWNER, SOURCE, VISIBLE = "availability", "owner", "source", "visible"
EVENTS, SNAPSHOT, COMMAND, REPLY = "events", "snapshot", "command", "reply"
RETAINED_FILTERS = AVAILABILITY, OWNER, SOURCE, VISIBLE, SNAPSHOT, "targets/#", "zones/#"


def escape_level(text: str) -> str:
    """Percent-encode the characters that have a meaning in a topic."""
    return re.sub(r"[%/+#$@]", lambda match: f"%{ord(match[0]):02X}", text)


def compute_digest(text: str) -> str:
    """Return an identifier that is valid in a discovery topic."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def get_target_topic(target: JsonObject) -> str:
    """`target` may also be one of its events."""
    return "targets/" + (escape_level(target["name"]) if target["name"] else f"@{target['id']}")


def get_zone_topic(zone: str) -> str:
    return f"zones/{escape_level(zone)}"
