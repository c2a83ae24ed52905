"""Decides whether a quotation, a number or a word is in a text, in time that grows with the text alone."""
