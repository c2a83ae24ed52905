"""Changing records, and the entities that hold them."""
