"""Checks: the rules that an output must pass, beyond its schema. Each kind is one class."""
