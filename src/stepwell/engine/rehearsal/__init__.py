"""Rehearsing a workflow on scripted answers, for `stepwell test`."""
