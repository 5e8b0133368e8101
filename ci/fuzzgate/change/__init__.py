"""Reads the diff against the base: which code it changes, and which targets it can affect."""
