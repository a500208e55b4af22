"""From a source relation to a committed table, on any warehouse."""
