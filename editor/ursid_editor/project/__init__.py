"""A project that is open in an editor."""
