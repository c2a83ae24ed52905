"""Entities as they are saved: their documents, their tables and the account's cached model of them."""
