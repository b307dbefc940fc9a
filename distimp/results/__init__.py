"""Standard errors, tables, saving and loading."""
