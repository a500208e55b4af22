"""How each tool is installed, configured and started."""
