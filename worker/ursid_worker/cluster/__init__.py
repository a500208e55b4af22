"""The worker as a member of a cluster."""
