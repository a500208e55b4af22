"""`schema_prefix`: SQL writes to prefixed schemas only, and reads the prefixed copy of an object where there is one."""
