"""The workflow document: its format, its compiler and its linter."""
