"""Value types, validation and file handling that every other package uses."""
