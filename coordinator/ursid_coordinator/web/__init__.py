"""The JSON API of `ursid serve`, its metrics and its web page."""
