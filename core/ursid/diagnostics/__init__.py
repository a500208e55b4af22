"""All that `validate`, the language server and the editor find wrong."""
