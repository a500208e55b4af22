"""What a project's code shows before it runs: its faults, its lineage, and how it uses the window."""
