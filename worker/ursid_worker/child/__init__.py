"""What runs inside an asset's own process. It imports nothing of Ursid."""
