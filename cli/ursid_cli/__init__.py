"""The `ursid` command: the only place where the coordinator and the worker meet."""
