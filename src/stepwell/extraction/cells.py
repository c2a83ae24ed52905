"""A cell of a table, as part of its row's line."""


def on_one_line(cell: str) -> str:
    """Puts two spaces for each line break, since one would make a single number of two."""
    return "  ".join(filter(None, map(str.strip, cell.replace("\t", "\n").split("\n"))))
