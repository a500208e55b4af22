"""Jinja, as assets use it."""
