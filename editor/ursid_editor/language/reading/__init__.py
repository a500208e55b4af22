"""Reading a text that may be half typed. Nothing here fails, or looks at another file."""
