"""Runs that start on a schedule, on an event, or when a record changes."""
