"""Splitting a text into parts, for `tool:text.split`. Each splitter only chooses where to cut."""
