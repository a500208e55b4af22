"""Edits that change only their own lines of a user's file."""
