"""Resizing, encoding and drawing of images."""
