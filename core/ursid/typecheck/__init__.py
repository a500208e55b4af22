"""Carries the names and types of columns through a pipeline, without a database."""
