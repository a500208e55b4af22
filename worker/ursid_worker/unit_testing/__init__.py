"""Runs unit tests: spells their rows as SQL, reads one result for each assertion, and compares it."""
