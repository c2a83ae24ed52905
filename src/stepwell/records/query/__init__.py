"""Reading, searching and describing records."""
