"""Reads a fetched page as a browser shows it: its encoding, its styles and its text."""
