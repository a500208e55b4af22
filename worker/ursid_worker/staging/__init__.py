"""From what an asset or a seed gives to one Arrow file with one schema."""
