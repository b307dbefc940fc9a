"""What the cells and the names of columns mean, wherever the table came from."""
