"""From the chosen assets and the windows to a graph of steps."""
