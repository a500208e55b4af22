"""The side that decides: it plans a run, drives it, and records it."""
