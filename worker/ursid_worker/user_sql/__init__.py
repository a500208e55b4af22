"""How SQL that a user wrote reaches a warehouse: as it is, or kept under a `schema_prefix`."""
