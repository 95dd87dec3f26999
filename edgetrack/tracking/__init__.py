"""Trackers and their parts: no clock and no threads."""
