"""One module for each kind of step, each with a `run(context)`."""
