"""What keeps a model varied, clean and on its class while it learns."""
