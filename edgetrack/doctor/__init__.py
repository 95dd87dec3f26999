"""Finds what keeps a daemon from working, and says how to fix it."""
