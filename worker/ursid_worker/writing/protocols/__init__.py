"""The ways to make a write atomic. Each has a `publish(write)`."""
