"""What the coordinator and the workers both speak."""
