"""What the lint rules of all kinds of step share. `document/linter.py` applies the rules."""
