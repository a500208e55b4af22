"""Where the rows of seeds and ingestr assets come from. Each source yields Arrow tables or dicts."""
