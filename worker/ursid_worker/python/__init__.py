"""Running a Python asset: its environment, its variables and its process."""
