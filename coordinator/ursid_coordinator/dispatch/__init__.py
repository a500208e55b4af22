"""Getting attempts to whatever runs them, and their news back."""
