"""The editor's page, and the API behind it."""
