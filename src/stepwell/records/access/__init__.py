"""Grants, and the SQL that limits a caller to the rows and fields that they reach."""
