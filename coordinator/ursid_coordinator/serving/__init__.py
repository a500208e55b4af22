"""What `ursid serve` does unasked: watching the project, firing schedules, driving runs, and notifying."""
