"""The built-in rewards, one a file, and their weighted sum."""
