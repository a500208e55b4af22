"""The same for Python code, in the asset's own environment."""
