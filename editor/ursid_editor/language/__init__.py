"""Completion, hover, definitions, references and fixes, for the language server and the page alike."""
