"""The protocol's version and limits."""

VERSION = 1
MAX_TARGET_COUNT = 16
MAX_DETECTION_COUNT = 300  # of one frame; YOLO's default limit
MAX_COMMAND_BYTES = 1 << 16  # of JSON
MAX_TARGET_BYTES = 1 << 20  # of a saved target
MAX_REQUEST_BYTES = 2 * MAX_TARGET_BYTES  # of all parts; beyond it there is no reply
MAX_PART_COUNT = 1000  # likewise
MAX_CONNECTION_COUNT = 128  # to the control socket
MAX_EVENT_COUNT = 10_000  # in the backlog
MAX_CONSUMER_COUNT = 64  # whose positions in the backlog are stored
COMMANDS_PER_SECOND = 500  # from one connection
COMMAND_BURST = 2000
HEARTBEAT_SECONDS = 0.25  # the maximum interval between messages


def check_target_size(data: bytes) -> None:
    if len(data) > MAX_TARGET_BYTES:
        raise ValueError(f"a saved target is at most {MAX_TARGET_BYTES >> 20} MB")
