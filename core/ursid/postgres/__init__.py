"""Connections to Postgres, as a warehouse or as the run store."""
