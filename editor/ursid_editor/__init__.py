"""The language server and the editor. The executor never imports them."""
