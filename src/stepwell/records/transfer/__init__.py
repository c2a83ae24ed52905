"""Records to and from files: CSV, TSV, XLSX and JSON Lines."""
