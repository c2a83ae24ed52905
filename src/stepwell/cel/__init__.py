"""The Common Expression Language: syntax, values, functions, evaluation and type checks."""
