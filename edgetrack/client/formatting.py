"""Formats messages and events as lines of text."""

from edgetrack.protocol.messages import JsonObject


def format_message(message: JsonObject) -> str:
    parts = [message["camera"]]
    if message["frame"] is not None:
        parts.append(f"frame {message['frame']}")
    if message["source"] != "ok":
        parts.append(f"source {message['source']}")
    return "  ".join([*parts, " | ".join(map(format_target, message["targets"])) or "no target"])


def format_target(target: JsonObject) -> str:
    line = f"{format_target_name(target)} {target['state']}"
    if target["box"]:
        line += f" at {format_box(target['box'])} confidence {target['confidence']:.2f}"
    if target.get("bearing"):
        line += " bearing {:+.1f},{:+.1f}".format(*target["bearing"])
    return line


def format_event(event: JsonObject) -> str:
    target = "" if event["id"] is None else format_target_name(event)
    parts = [event["kind"], target, event["zone"] and f"[{event['zone']}]", event["source"]]
    return f"{event['number']}: {' '.join(filter(None, parts))}"


def format_target_name(target: JsonObject) -> str:
    label = target.get("label") and f"({target['label']})"
    return " ".join(filter(None, [f"#{target['id']}", target["name"], label]))


def format_box(box: list[float]) -> str:
    return ",".join(f"{value:.0f}" for value in box)
