"""Tracks all the objects of a clip at once, and scores their identities."""
