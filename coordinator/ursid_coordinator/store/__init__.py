"""The run store: the truth about every run, in SQLite or Postgres."""
