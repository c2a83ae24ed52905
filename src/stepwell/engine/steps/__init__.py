"""The kinds of step, a module for each. `registry.py` lists them."""
