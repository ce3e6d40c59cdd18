"""`legible compare`: recipes on the same model, reward and budget."""
