"""Read, validate and transform data into blocks of whole dates."""
