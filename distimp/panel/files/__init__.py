"""From paths to the columns of one long table."""
