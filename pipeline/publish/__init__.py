"""Folders for other places: a Space, and a model that plain diffusers opens."""
