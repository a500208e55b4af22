"""Changing a project's files, so that nothing is lost."""
