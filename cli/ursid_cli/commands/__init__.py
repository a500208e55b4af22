"""One module for each command. Each imports its work when it is called, which keeps `ursid --help` quick."""
