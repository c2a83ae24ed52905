"""Field types. Each is one object that knows how its values are stored, read, filtered and transferred."""
