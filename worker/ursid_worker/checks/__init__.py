"""Quality checks, on a table or on rows that are about to be published."""
