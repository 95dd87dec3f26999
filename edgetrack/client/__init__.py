"""Subscribing to daemons and commanding them, without NumPy or OpenCV."""
