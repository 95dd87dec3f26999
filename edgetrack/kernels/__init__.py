"""Compiled loops with no state. The long ones release the GIL."""
