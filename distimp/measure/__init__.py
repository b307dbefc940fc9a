"""What one task does to arrays: fit, MDI, permute, score."""
