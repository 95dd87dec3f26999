"""Suppresses changes that are too short to be events."""

from dataclasses import dataclass

DEBOUNCE_SECONDS = 0.3


@dataclass
class Debouncer:
    """A boolean that changes once its input has differed for DEBOUNCE_SECONDS."""

    value: bool = False
    _start_time: float = 0.0  # when the input took `value`
    _differs_since: float | None = None

    def get_duration(self, now: float) -> float:
        """Return how long the input has had `value`, without a last stretch in which it differs."""
        return (now if self._differs_since is None else self._differs_since) - self._start_time

    def update(self, value: bool, now: float) -> bool:
        """Return whether `self.value` changed."""
        if value == self.value:
            self._differs_since = None
        elif self._differs_since is None:
            self._differs_since = now
        elif now - self._differs_since >= DEBOUNCE_SECONDS:
            self.value, self._start_time, self._differs_since = value, self._differs_since, None
            return True
        return False
