"""Applies an external detector's boxes to the targets."""
