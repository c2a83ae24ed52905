"""The state machine of a run. `advance.py` opens with how it works."""
