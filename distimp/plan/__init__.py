"""Windows, purged folds and factor groups."""
