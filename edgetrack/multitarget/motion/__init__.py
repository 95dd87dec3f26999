"""Finds the objects that move across the view of a static camera."""
