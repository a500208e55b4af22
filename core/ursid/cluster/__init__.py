"""How a coordinator and its workers meet on Redis."""
