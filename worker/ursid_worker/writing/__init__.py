"""The write path: stage the rows, fit them to the table, check them, and publish them once."""
