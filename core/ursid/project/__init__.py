"""A Bruin project, read from disk and checked."""
