"""The tracker under other people's benchmark harnesses."""
